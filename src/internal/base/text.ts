/** Keys and leaves of a value that JSON cannot write. It uses no recursion, since the value may be very deep. */
const flatten = (value: unknown): string => {
  const words: Array<string> = []
  const seen = new Set<unknown>()
  const stack = [value]
  while (stack.length > 0) {
    const next = stack.pop()
    if (typeof next !== "object" || next === null) words.push(String(next))
    else if (!seen.has(next)) {
      seen.add(next)
      for (const [key, child] of Object.entries(next).reverse()) stack.push(child, `${key}:`)
    }
  }
  return words.join(" ")
}

/** A value as a model would read it. Never throws: tools return circular values, BigInts and `undefined`. */
export const textOf = (value: unknown): string => {
  if (typeof value === "string") return value
  try {
    return JSON.stringify(value) ?? ""
  } catch {
    return flatten(value)
  }
}

/** Splits at whatever a model may read as a line break, so that quoting each line leaves none out. */
export const linesOf = (text: string): Array<string> => text.split(/\r\n|[\n\r\v\f\u0085\u2028\u2029]/)

export const isBlank = (text: string): boolean => !/\S/.test(text)

/** Whether a cut at `index` would split a surrogate pair. */
const splitsPair = (text: string, index: number): boolean => index > 0 && (text.codePointAt(index - 1) ?? 0) > 0xffff

/** The last code-point boundary at or before `index`. */
export const boundaryAt = (text: string, index: number): number => (splitsPair(text, index) ? index - 1 : index)

export const headOf = (text: string, length: number): string => text.slice(0, boundaryAt(text, length))

export const tailOf = (text: string, length: number): string => {
  const start = Math.max(0, text.length - length)
  return text.slice(splitsPair(text, start) ? start + 1 : start)
}

/** A copy to keep. A piece of a longer text is only a view of it, and keeps all of it alive. */
export const detached = (text: string): string => [text.slice(0, 1), text.slice(1)].join("")

/** Keeps a head and a tail around a marker, unless that would not make the text shorter. */
export const elide = (text: string, head: number, tail: number, marker: (removed: number) => string): string => {
  if (text.length <= head + tail) return text
  const [start, end] = [headOf(text, head), tailOf(text, tail)]
  // Joining copies the pieces. Slices alone would keep the whole original alive.
  const cut = [start, marker(text.length - start.length - end.length), end].join("")
  return cut.length < text.length ? cut : text
}

/** Text on one line of at most about `length` characters. */
export const oneLine = (text: string, length: number): string =>
  elide(text.trim(), Math.ceil(length * 0.7), Math.floor(length * 0.3), () => " … ").replace(/\s+/g, " ")

/** For long loops. Strings have many inner forms, and looking the method up on each takes several times as long. */
export const codeAt = (text: string, index: number): number => String.prototype.charCodeAt.call(text, index)

/** A short fingerprint: two 32-bit multiplicative hashes, 53 bits in all. It is no defence against forgery. */
export const hashOf = (text: string): string => {
  let low = 0x811c9dc5
  let high = text.length
  for (let i = 0, { length } = text; i < length; i++) {
    const code = codeAt(text, i)
    low = Math.imul(low ^ code, 0x01000193)
    high = Math.imul(high + code, 0x9e3779b1) ^ (high >>> 15)
  }
  return ((high >>> 11) * 2 ** 32 + (low >>> 0)).toString(36)
}
