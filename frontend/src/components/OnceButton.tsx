import { Button, type ButtonProps, type ElementProps } from "@mantine/core";
import { useRef } from "react";

const UNTIL_LOADING_SHOWS_MS = 300;

/** For an action that makes something. A double click counts once, also when the page changes between its clicks. */
export function OnceButton({ onClick, ...button }: ButtonProps & ElementProps<"button", keyof ButtonProps>) {
  const lastClick = useRef(Number.NEGATIVE_INFINITY);
  return (
    <Button
      {...button}
      onClick={(event) => {
        if (event.detail > 1 || event.timeStamp - lastClick.current < UNTIL_LOADING_SHOWS_MS) {
          return event.preventDefault();
        }
        lastClick.current = event.timeStamp;
        onClick?.(event);
      }}
    />
  );
}
