import { isRequest, type Messages, partsOf } from "../../Edit.js"
import { type Part } from "../../internal/history/parts.js"
import { stringsOf } from "../../internal/history/stringsInParts.js"
import { forEachName } from "./lostNames.js"

/** The number of steps after which a part is worth half as much. */
const HALF_WORTH_AGE = 12

/**
 * How much a part is worth, character for character. An agent reuses its own calls most, then files that it has read,
 * and seldom the output of commands. A part about a file stays young while the run keeps
 * touching that file, which it last did `touched` steps ago.
 */
export const worthOf = (part: Part, age: number, touched: number | undefined): number => {
  const kind = part.type === "tool-call" ? 3 : touched === undefined ? 0.2 : 1
  return kind / (1 + (0.4 * age + 0.6 * (touched ?? age)) / HALF_WORTH_AGE)
}

/** How fast a name fades, for each message since the agent or the user last wrote it. */
const FADING = 0.93

/** A factor for a passage, from 1 to 2.5, by how many of its names the run has lately used. */
export const topicality = (messages: Messages): ((text: string) => number) => {
  const names = new Map<string, number>()
  for (let at = messages.length - 1, weight = 1; at >= 0 && weight > 0.01; at--) {
    const message = messages[at]!
    if (message.role !== "assistant" && !isRequest(message)) continue
    weight *= FADING
    for (const text of partsOf(message).flatMap(stringsOf)) {
      forEachName(text.slice(0, 4000), (name) => names.has(name) || names.set(name, weight))
    }
  }
  return (text) => {
    let shared = 0
    forEachName(text, (name) => (shared += names.get(name) ?? 0))
    return 1 + Math.min(shared, 3) / 2
  }
}

export interface Valued {
  value: number
}

/** Shorter lines, such as brackets, say nothing. */
const MIN_LINE = 12
/** A line is one fact however long it is. */
const FULL_LINE = 50

/** Gives each line's value to its newest copy. A line that keeps coming back is worth more there, and nothing before. */
export class Lines {
  private readonly holders = new Map<string, Valued>()

  /** Call it from the newest text to the oldest. */
  credit(lines: ReadonlyArray<string>, holder: Valued, worth: number): void {
    for (const raw of lines) {
      const line = raw.trim()
      if (line.length < MIN_LINE) continue
      const value = worth * Math.min(line.length, FULL_LINE)
      const newer = this.holders.get(line)
      if (newer === undefined) {
        this.holders.set(line, holder)
        holder.value += value
      } else if (newer !== holder) newer.value += value / 2
    }
  }
}
