// For a link that leads nowhere.

import { link } from "../model/route.ts";

export function Missing() {
  return (
    <>
      <h1>Not in this report</h1>
      <p>
        The link may be for another report. <a href={link("findings")}>Go to the findings.</a>
      </p>
    </>
  );
}
