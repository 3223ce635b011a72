import { Checkbox, Group, NativeSelect, SimpleGrid, Stack, TextInput } from "@mantine/core";
import type { Fields } from "../api/types";
import { messageAt, type Problem } from "../lib/problems";
import { QUANTITIES } from "../lib/quantities";
import { MoreSettings } from "./MoreSettings";

export type Property = {
  title?: string;
  description?: string;
  type?: string | string[];
  format?: string;
  enum?: (string | number)[];
  default?: unknown;
  anyOf?: Property[];
  "x-when"?: Record<string, unknown[]>;
  "x-advanced"?: boolean;
  "x-choices"?: string;
};

export type Choice = { value: string; label: string };

type Props = {
  /** The JSON Schema of one of the server's models. */
  schema: Fields;
  value: Fields;
  onChange: (key: string, value: unknown) => void;
  problems: Problem[];
  /** The same fields as the server read them. */
  understood?: Fields | null;
  omit?: string[];
  /** Shows these fields alone. */
  only?: string[];
  choices?: Choice[];
  columns?: number;
};

export function SchemaForm(props: Props) {
  const { schema, value, problems, omit = [], only, columns = 2 } = props;
  const properties = schema.properties as Record<string, Property>;
  const current = (key: string) => (key in value ? value[key] : properties[key]?.default);
  const applies = (property: Property) =>
    Object.entries(property["x-when"] ?? {}).every(([other, wanted]) => wanted.includes(current(other)));
  const shown = Object.entries(properties).filter(
    ([key, property]) =>
      !omit.includes(key) && (only?.includes(key) ?? true) && (applies(property) || messageAt(problems, key)),
  );
  const grid = (fields: typeof shown) => (
    <SimpleGrid type="container" cols={{ base: 1, "340px": 2, "560px": columns }} spacing="sm" verticalSpacing="sm">
      {fields.map(([key, property]) => (
        <Field key={key} {...props} name={key} property={property} current={current(key)} />
      ))}
    </SimpleGrid>
  );
  const advanced = shown.filter(([, property]) => property["x-advanced"]);
  return (
    <Stack gap="sm">
      {grid(shown.filter(([, property]) => !property["x-advanced"]))}
      {advanced.length > 0 && (
        <MoreSettings hasProblem={advanced.some(([key]) => messageAt(problems, key))}>{grid(advanced)}</MoreSettings>
      )}
    </Stack>
  );
}

type FieldProps = Props & { name: string; property: Property; current: unknown };

function Field({ name, property, current, onChange, problems, understood, choices = [] }: FieldProps) {
  const optional = property.anyOf?.some((each) => each.type === "null") ?? false;
  const shape = property.anyOf?.[0] ?? property;
  const common = { label: property.title, description: property.description, error: messageAt(problems, name) };

  if (shape.type === "boolean") {
    return (
      <Checkbox
        {...common}
        checked={current === true}
        onChange={(event) => onChange(name, event.target.checked)}
        style={{ gridColumn: "1 / -1" }}
      />
    );
  }
  if (shape.type === "array") {
    if (choices.length < 2 && !common.error) return null;
    return (
      <Choices
        {...common}
        choices={choices}
        value={current as string[]}
        onChange={(chosen) => onChange(name, chosen)}
      />
    );
  }
  const options = property["x-choices"]
    ? choices
    : shape.enum?.map((each) => ({ value: String(each), label: String(each) }));
  if (options) {
    const parse = (text: string) => (text === "" ? null : shape.type === "integer" ? Number(text) : text);
    return (
      <NativeSelect
        {...common}
        data={optional ? [{ value: "", label: "Default" }, ...options] : options}
        value={String(current ?? "")}
        onChange={(event) => onChange(name, parse(event.target.value))}
      />
    );
  }
  const quantity = QUANTITIES[shape.format ?? ""];
  const read = typeof current === "string" && !common.error ? understood?.[name] : undefined;
  return (
    <TextInput
      {...common}
      description={quantity && typeof read === "number" ? `Read as ${quantity.told(read)}.` : common.description}
      inputMode={shape.type === "integer" ? "numeric" : undefined}
      autoComplete="off"
      value={quantity && typeof current === "number" ? quantity.typed(current) : String(current ?? "")}
      onChange={(event) => onChange(name, optional && event.target.value === "" ? null : event.target.value)}
    />
  );
}

type ChoicesProps = {
  label?: string;
  description?: string;
  error?: string;
  choices: Choice[];
  value: string[];
  onChange: (value: string[]) => void;
};

export function Choices({ choices, ...group }: ChoicesProps) {
  return (
    <Checkbox.Group {...group} style={{ gridColumn: "1 / -1" }}>
      <Group gap="md" my={6} style={{ rowGap: 8 }}>
        {choices.map((choice) => (
          <Checkbox key={choice.value} {...choice} />
        ))}
      </Group>
    </Checkbox.Group>
  );
}
