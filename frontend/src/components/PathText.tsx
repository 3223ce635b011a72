import { Fragment } from "react";

/** Text with a path in it. Where it must wrap, it does so after a slash and not within a name. */
export function PathText({ children }: { children: string | null | undefined }) {
  return children?.split(/(?<=\w\/)/).map((part, index) => (
    // biome-ignore lint/suspicious/noArrayIndexKey: a path can have a name twice
    <Fragment key={index}>
      {index > 0 && <wbr />}
      {part}
    </Fragment>
  ));
}
