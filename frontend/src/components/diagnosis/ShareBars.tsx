import { Text } from "@mantine/core";
import type { Diagnosis, Direction } from "../../api/types";
import { seriesColour } from "../../lib/colours";
import { inUnit, timeUnit } from "../../lib/format";
import { PathText } from "../PathText";
import { type Band, bandIdOf, isWithinNoise, sharesOf, titleOf } from "./shares";

type Props = { diagnosis: Diagnosis; direction: Direction; bands: Band[] };

/** A waterfall: each layer's bar begins where the one above it ends. */
export function ShareBars({ diagnosis, direction, bands }: Props) {
  const shares = sharesOf(diagnosis, direction);
  const total = shares.reduce((sum, share) => sum + share.us, 0);
  const unit = timeUnit(total);
  const percent = (us: number) => `${(100 * us) / total}%`;
  return (
    <table className="share-bars" aria-label={`Where the time of ${direction}s goes`}>
      <tbody>
        {shares.map((share, place) => {
          const band = bands.find(({ id }) => id === bandIdOf(share));
          const before = shares.slice(0, place).reduce((sum, above) => sum + above.us, 0);
          return (
            <tr key={share.layer}>
              <th scope="row" className="wraps">
                <PathText>{titleOf(diagnosis, share.layer)}</PathText>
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
                {isWithinNoise(diagnosis, direction, share) ? (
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
