import { Text } from "@mantine/core";
import { seriesColour } from "../../lib/colours";
import { inUnit, timeUnit } from "../../lib/format";
import type { Band, Share } from "./shares";

type Props = { label: string; shares: Share[]; bands: Band[]; isNoise?: (share: Share) => boolean };

/** A waterfall: each layer's bar begins where the one above it ends. */
export function ShareBars({ label, shares, bands, isNoise }: Props) {
  const total = shares.reduce((sum, share) => sum + share.us, 0);
  const unit = timeUnit(total);
  const percent = (us: number) => `${(100 * us) / total}%`;
  return (
    <table className="share-bars" aria-label={label}>
      <tbody>
        {shares.map((share, place) => {
          const band = bands.find(({ id }) => id === share.layer);
          const before = shares.slice(0, place).reduce((sum, above) => sum + above.us, 0);
          return (
            <tr key={share.layer}>
              <th scope="row" className="wraps">
                {band?.title}
                {share.includes_beneath && (
                  <Text span inherit c="dimmed">
                    {" "}
                    and all beneath it
                  </Text>
                )}
              </th>
              <td>
                <div
                  style={{
                    marginLeft: percent(before),
                    width: percent(share.us),
                    background: seriesColour(band?.index ?? 0),
                  }}
                />
              </td>
              <td className="figure">
                {isNoise?.(share) ? (
                  <Text span inherit c="dimmed">
                    too little to time
                  </Text>
                ) : (
                  inUnit(share.us, unit)
                )}
              </td>
            </tr>
          );
        })}
      </tbody>
      <tfoot>
        <tr>
          <th scope="row">Await at the top</th>
          <td />
          <td className="figure">{inUnit(total, unit)}</td>
        </tr>
      </tfoot>
    </table>
  );
}
