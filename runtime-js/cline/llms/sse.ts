// Server-sent events, as the HTML standard defines them. Only their data is of use here.

/** An event that the stream ends in the middle of is dropped. */
export async function* eventData(texts: AsyncIterable<string>): AsyncGenerator<string> {
  let line = "";
  let data: string[] = [];
  let endedInReturn = false;
  for await (const text of texts) {
    if (text === "") continue;
    // A CRLF may be split over two pieces.
    const fresh: string = endedInReturn && text.startsWith("\n") ? text.slice(1) : text;
    endedInReturn = text.endsWith("\r");
    const [rest = "", ...starts] = fresh.split(/\r\n|\r|\n/);
    line += rest;
    for (const start of starts) {
      if (line.startsWith("data:")) {
        data.push(line.slice(line[5] === " " ? 6 : 5));
      } else if (line === "" && data.length > 0) {
        yield data.join("\n");
        data = [];
      }
      line = start;
    }
  }
}
