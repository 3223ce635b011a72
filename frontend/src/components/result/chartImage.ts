const SVG = "http://www.w3.org/2000/svg";
const MARGIN = 16;
const LINE = 22;
// A file has no style sheet, so each element carries its own.
const PAINT = ["fill", "fill-opacity", "stroke", "stroke-opacity", "stroke-width", "stroke-dasharray", "paint-order"];
const STYLES = [...PAINT, "font-size", "font-weight"];

function element(name: string, attributes: Record<string, string | number>, text = ""): SVGElement {
  const made = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  made.textContent = text;
  return made;
}

function styledCopy(source: Element, x: number, y: number): SVGElement {
  const copy = source.cloneNode(true) as SVGElement;
  const copies = copy.querySelectorAll<SVGElement>("*");
  source.querySelectorAll("*").forEach((original, index) => {
    const computed = getComputedStyle(original);
    for (const name of STYLES) copies[index]?.setAttribute(name, computed.getPropertyValue(name));
  });
  copy.removeAttribute("style");
  copy.setAttribute("x", String(x));
  copy.setAttribute("y", String(y));
  return copy;
}

/** A figure's chart, with its title and legend, as an SVG document. */
export function svgOf(figure: Element, title: string): string {
  const chart = figure.querySelector(".recharts-wrapper > svg");
  if (!chart) throw new Error("The chart has not been drawn yet.");
  const { width, height } = chart.getBoundingClientRect();
  const { color, backgroundColor } = getComputedStyle(figure.closest("section") ?? document.body);
  const entries = [...figure.querySelectorAll("[data-legend]")];
  const legendTop = MARGIN + LINE + height;
  const size = { width: Math.ceil(width + 2 * MARGIN), height: Math.ceil(legendTop + entries.length * LINE + MARGIN) };
  const svg = element("svg", {
    ...size,
    viewBox: `0 0 ${size.width} ${size.height}`,
    "font-family": "Inter, Arial, sans-serif",
  });
  svg.append(
    element("rect", { ...size, fill: backgroundColor }),
    element("text", { x: MARGIN, y: MARGIN + 12, fill: color, "font-size": 15, "font-weight": 600 }, title),
    styledCopy(chart, MARGIN, MARGIN + LINE),
  );
  entries.forEach((entry, index) => {
    const y = legendTop + (index + 0.5) * LINE;
    svg.append(
      styledCopy(entry.firstElementChild as Element, MARGIN, y - 4),
      element("text", { x: MARGIN + 24, y: y + 4, fill: color, "font-size": 12 }, entry.textContent ?? ""),
    );
  });
  return new XMLSerializer().serializeToString(svg);
}

export async function pngOf(svg: string): Promise<Blob> {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const canvas = new OffscreenCanvas(2 * image.width, 2 * image.height);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
