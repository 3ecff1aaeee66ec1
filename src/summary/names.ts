/** A slash ends a name, so that a directory is listed once and not with each of its files. */
const TOKEN = /\w[\w.@-]{3,118}\w/g
/** What ordinary words lack: a digit or an underscore, a capital inside, or a dot inside. */
const DISTINCT = /[\d_]|[a-z][A-Z]|\w\.[A-Za-z]|[A-Z]{2}[a-z]/
/** Five digits or more are an id. Shorter numbers, decimals and dates are too many to list. */
const NOT_A_NUMBER = /[A-Za-z]|^\d+$/

/** Calls `f` on each identifier, file name, id and e-mail address in a text: what cannot be guessed once it is gone. */
export const forEachName = (text: string, f: (name: string) => void): void => {
  for (const token of text.match(TOKEN) ?? []) if (DISTINCT.test(token) && NOT_A_NUMBER.test(token)) f(token)
}
