import { codeAt } from "../base/text.js"

/** Scripts that put no space between a word and its neighbours or its endings. */
const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{scx=Thai}]+/gu
const MAX_WORD = 64
const WORD = new RegExp(`[\\p{L}\\p{M}\\p{N}]{1,${MAX_WORD}}`, "gu")

/** Words, and for those scripts each pair of characters. */
export const tokenize = (text: string): Array<string> =>
  text
    .replace(UNSPACED, (run) => ` ${[...run].map((char, at, chars) => char + (chars[at + 1] ?? "")).join(" ")} `)
    .match(WORD) ?? []

const ENDS_WORD = Uint8Array.from({ length: 128 }, (_, code) => Number(!/[a-z\d]/i.test(String.fromCharCode(code))))
const SLOTS = 2 ** 14

/**
 * A function that gives `visit` the `entryOf` each word that `tokenize` finds. Most words are ASCII and have come up
 * before, and those it recognises where they stand, with no string made.
 */
export const wordReader = <A extends { readonly word: string }>(entryOf: (word: string) => A) => {
  const recent = Array.from<A | undefined>({ length: SLOTS })
  return (text: string, visit: (entry: A) => void): void => {
    for (let end = 0, { length } = text; end < length; end++) {
      const start = end
      let hash = 0
      let bits = 0
      for (; end < length; end++) {
        const code = codeAt(text, end)
        if (code < 128 && ENDS_WORD[code] === 1) break
        hash = Math.imul(hash ^ code, 0x01000193)
        bits |= code
      }
      if (bits >= 128 || end - start > MAX_WORD) {
        for (const word of tokenize(text.slice(start, end))) visit(entryOf(word))
      } else if (end > start) {
        const slot = (hash ^ (hash >>> 15)) & (SLOTS - 1)
        const known = recent[slot]
        const isSame = known !== undefined && standsAt(known.word, text, start, end)
        visit(isSame ? known : (recent[slot] = entryOf(text.slice(start, end))))
      }
    }
  }
}

const standsAt = (word: string, text: string, start: number, end: number): boolean => {
  if (word.length !== end - start) return false
  for (let at = start; at < end; at++) if (codeAt(text, at) !== codeAt(word, at - start)) return false
  return true
}
