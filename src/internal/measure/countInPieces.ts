import { boundaryAt } from "../base/text.js"
import type { Count } from "./counter.js"

const LONG_TEXT = 16_384
const PIECE = 240
const UNBROKEN_RUN = /\s{240}|\p{L}{240}|[^\s\p{L}\p{N}]{240}/uy

const hasUnbrokenRun = (text: string): boolean => {
  for (let at = 0; at < text.length; at += 4 * PIECE) {
    UNBROKEN_RUN.lastIndex = at
    if (UNBROKEN_RUN.test(text)) return true
  }
  return false
}

/** Byte-pair tokenizers take quadratic time on one unbroken run, so a long text that has one is counted in pieces. */
export const inLinearTime = (count: Count): Count => {
  return (text) => {
    if (text.length < LONG_TEXT || !hasUnbrokenRun(text)) return count(text)
    const counts = new Map<string, number>()
    let total = 0
    for (let start = 0; start < text.length;) {
      const piece = text.slice(start, boundaryAt(text, start + PIECE))
      total += counts.getOrInsertComputed(piece, count)
      start += piece.length
    }
    return total
  }
}
