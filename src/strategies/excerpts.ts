import { isBlank } from "../base/text.js"

/** A few lines of a long text, kept or omitted together. */
export interface Passage {
  readonly lines: Array<string>
  /** The line that announces it after a gap. */
  readonly lead: string
  /** Whether an earlier excerpt left a gap before it. */
  readonly afterGap: boolean
}

const GAP = "[… omitted"
export const OMITTED = `${GAP}]`
const MAX_CHARS = 360
const NUMBERED = /^ *(\d{1,7})(?:→|\t|: |\| )/

/** Whether lines are numbered in order, as a file viewer prints them. */
const isListing = (lines: ReadonlyArray<string>): boolean => {
  const middle = lines.length >> 1
  const [a, b, c] = [-1, 0, 1].map((offset) => Number(NUMBERED.exec(lines[middle + offset] ?? "")?.[1]))
  return b === a! + 1 && c === b + 1
}

/**
 * Splits a text at blank lines where it can. A listing's line numbers take a quarter of its tokens, so they go, and
 * each gap says where the text resumes. `wasCut` says that the text is an excerpt already.
 */
export const passagesOf = (text: string, wasCut: boolean): Array<Passage> => {
  const lines = text.split("\n")
  const numbered = !wasCut && isListing(lines)
  const passages: Array<Passage> = []
  let chars = Infinity
  let gap: string | undefined
  for (const raw of lines) {
    if (wasCut && raw.startsWith(GAP)) {
      gap = raw
      continue
    }
    const number = numbered ? NUMBERED.exec(raw) : null
    const line = number ? raw.slice(number[0].length) : raw
    if (gap !== undefined || chars + line.length > MAX_CHARS) {
      const lead = gap ?? (number ? `${GAP}; resumes at line ${number[1]}]` : OMITTED)
      passages.push({ lines: [], lead, afterGap: gap !== undefined })
      chars = 0
      gap = undefined
    }
    passages.at(-1)!.lines.push(line)
    chars += line.length + 1
    if (chars >= MAX_CHARS / 3 && isBlank(line)) chars = Infinity
  }
  if (gap !== undefined) passages.push({ lines: [], lead: gap, afterGap: true })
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
    if (kept && (inGap || passage.afterGap)) lines.push(passage.lead)
    if (kept) lines.push(...passage.lines)
    inGap = !kept
  }
  if (inGap || pointer !== "") lines.push(OMITTED + pointer)
  return lines.join("\n")
}
