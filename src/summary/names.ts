const TOKEN = /[\w./-]{5,120}/g
/** What ordinary words lack: a digit or an underscore, a capital after a small letter, or a dot inside. */
const DISTINCT = /[\d_]|[a-z][A-Z]|\w\.[A-Za-z]|[A-Z]{2}[a-z]/
const LETTER = /[A-Za-z]/
const EDGES = /^[.-]+(?!\.*\/)|[./-]+$/g

/** Calls `f` on each identifier, path, id and version in a text: the strings that cannot be guessed once they are gone. */
export const forEachName = (text: string, f: (name: string) => void): void => {
  for (const token of text.match(TOKEN) ?? []) {
    if (!DISTINCT.test(token) || !LETTER.test(token)) continue
    const name = token.replace(EDGES, "")
    f(name)
    // A file goes by its last segment as often as by its path.
    const base = name.slice(name.lastIndexOf("/") + 1)
    if (base !== name && DISTINCT.test(base)) f(base)
  }
}
