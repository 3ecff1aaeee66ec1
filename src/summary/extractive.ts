import { oneLine } from "../base/text.js"
import { isRequest, kindOf, markOf } from "../history/marks.js"
import { type Message, partsOf, textOfMessage, textOfPart } from "../history/parts.js"
import { estimator, sumOf } from "../measure/counter.js"
import type { Request } from "./service.js"

const MAX_TOKENS = 1500
/** The most of the replaced text that the extract may take. */
const SHARE = 1 / 3
const USER = "- The user had written: "

const eventsOf = (message: Message): Array<string> =>
  partsOf(message).flatMap((part) => {
    const text = (length: number): string => oneLine(textOfPart(part), length)
    if (part.type === "tool-call") return [`- Called ${oneLine(part.name, 64)} ${text(120)}`]
    if (part.type === "tool-result") return part.isFailure ? [`- ${oneLine(part.name, 64)} failed: ${text(160)}`] : []
    if (part.type !== "text") return []
    return [isRequest(message) ? USER + JSON.stringify(text(300)) : `- The assistant had said: ${text(160)}`]
  })

const linesIn = (summary: string): Array<string> => summary.split("\n").filter(Boolean)

const linesOf = (message: Message): Array<string> =>
  kindOf(message) === "summary" ? linesIn(textOfMessage(message).slice(markOf(message).bodyAt)) : eventsOf(message)

/** One line for each thing that happened, in order. Short of room, it keeps the focus, then requests, then the newest. */
export const extract = ({ focus, messages, previous = "" }: Request): string => {
  const lines = [...new Set([...linesIn(previous), ...messages.flatMap(linesOf)])]
  const words = focus?.toLowerCase().match(/[\p{L}\p{N}_]{4,}/gu) ?? []
  const rankOf = (line: string): number =>
    words.some((word) => line.toLowerCase().includes(word)) ? 0 : line.startsWith(USER) ? 1 : 2

  const shareOf = (message: Message): number => (kindOf(message) === "summary" ? 1 : SHARE) * estimator.message(message)
  let room = Math.min(MAX_TOKENS, estimator.text(previous) + sumOf(messages, shareOf))
  const ranked = lines.map((line) => ({ line, rank: rankOf(line) })).reverse()
  const kept = new Set<string>()
  for (const { line } of ranked.sort((a, b) => a.rank - b.rank)) {
    if (room <= 0) break
    const tokens = estimator.text(line) + 1
    if (tokens > room) continue
    kept.add(line)
    room -= tokens
  }
  return lines.filter((line) => kept.has(line)).join("\n") || `- ${messages.length} messages were removed.`
}
