import { boundaryAt, isBlank } from "../../internal/base/text.js"
import type { Work } from "../../internal/base/yielding.js"

/** A few lines of a long text, or a piece of one very long line, kept or omitted together. */
export interface Passage {
  readonly lines: Array<string>
  /** The line that announces it after a gap. */
  readonly lead: string
  /** `lead`: it is announced even when the passage before it is kept. `inline`: it continues that passage's line. */
  readonly joint: "lead" | "inline" | "newline"
}

export const GAP_START = "[… omitted"
export const OMITTED = `${GAP_START}]`
const MAX_CHARS = 360
/** A longer line is prose or JSON, and is worth keeping in part. */
const MAX_LINE = 1000
const NUMBERED = /^ *(\d{1,7})(?:→|\t|: |\| )/

/** Whether lines are numbered in order, as a file viewer prints them. */
const isListing = (lines: ReadonlyArray<string>): boolean => {
  const middle = lines.length >> 1
  const [a, b, c] = [-1, 0, 1].map((offset) => Number(NUMBERED.exec(lines[middle + offset] ?? "")?.[1]))
  return b === a! + 1 && c === b + 1
}

/** The line in pieces that end on a sentence, a clause or a word, where there is one. */
const piecesOf = (line: string): Array<string> => {
  const pieces: Array<string> = []
  for (let start = 0; start < line.length; start += pieces.at(-1)!.length) {
    const rest = line.slice(start, boundaryAt(line, start + MAX_CHARS))
    const ends = [". ", "。", "},", ",", " "].map((end) => rest.lastIndexOf(end) + end.length)
    const end = start + rest.length === line.length ? undefined : ends.find((at) => at > MAX_CHARS / 3)
    pieces.push(rest.slice(0, end))
  }
  return pieces
}

/**
 * Splits a text at blank lines where it can. `source` says whether it is an excerpt already, or what a tool read from a
 * file. A file's line numbers take a quarter of its tokens, so they go, and each lead gives the number of the next line.
 */
export function* passagesOf(text: string, source: "excerpt" | "file" | "other"): Work<Array<Passage>> {
  const lines = text.split("\n")
  const numbered = source === "file" && isListing(lines)
  const passages: Array<Passage> = []
  let chars = Infinity
  let gap: string | undefined
  let expected = -1
  for (const raw of lines) {
    if (source === "excerpt" && raw.startsWith(GAP_START)) {
      gap = raw
      continue
    }
    const number = numbered ? NUMBERED.exec(raw) : null
    const line = number ? raw.slice(number[0].length) : raw
    if (number && Number(number[1]) !== expected) gap = `${GAP_START}: line numbers, from ${number[1]}]`
    expected = number ? Number(number[1]) + 1 : -1
    if (gap !== undefined || chars + line.length > MAX_CHARS) {
      const lead = gap ?? (number ? `${GAP_START}; resumes at line ${number[1]}]` : OMITTED)
      passages.push({ lines: [], lead, joint: gap === undefined ? "newline" : "lead" })
      chars = 0
      gap = undefined
      yield
    }
    const [head, ...rest] = line.length > MAX_LINE ? piecesOf(line) : [line]
    passages.at(-1)!.lines.push(head!)
    for (const piece of rest) passages.push({ lines: [piece], lead: OMITTED, joint: "inline" })
    chars += line.length + 1
    if (chars >= MAX_CHARS / 3 && isBlank(line)) chars = Infinity
  }
  if (gap !== undefined) passages.push({ lines: [], lead: gap, joint: "lead" })
  return passages
}

/** The kept passages with their gaps marked. `pointer` says where the whole text is archived. */
export const excerptOf = (
  passages: ReadonlyArray<Passage>,
  keep: (passage: Passage) => boolean,
  pointer: string
): string => {
  const lines: Array<string> = []
  let inGap = false
  for (const passage of passages) {
    const kept = passage.lines.length > 0 && keep(passage)
    if (kept && (inGap || passage.joint === "lead")) lines.push(passage.lead)
    if (kept) lines.push((!inGap && passage.joint === "inline" ? lines.pop() : "") + passage.lines.join("\n"))
    inGap = !kept
  }
  if (inGap || pointer !== "") lines.push(OMITTED + pointer)
  return lines.join("\n")
}
