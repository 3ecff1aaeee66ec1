/** What a compaction changed, found by comparing the history before it with the one after. */
import { sameContent, sharedPrefix } from "../history/equal.js"
import { type Messages, type Part, partsOf, textOfPart } from "../history/parts.js"
import type { Report } from "./event.js"

type Result = Extract<Part, { type: "tool-result" }>

const without = (results: ReadonlyArray<Result>, others: ReadonlyArray<Result>): Array<Result> => {
  const excluded = new Set(others)
  return results.filter((result) => !excluded.has(result))
}

const resultsIn = (messages: Messages, from: number): Array<Result> =>
  messages.slice(from).flatMap((message) => partsOf(message).filter((part) => part.type === "tool-result"))

export const changesOf = (before: Messages, after: Messages): Pick<Report, "firstChanged" | "removedResults"> => {
  if (before === after) return { firstChanged: undefined, removedResults: [] }
  const firstChanged = sharedPrefix(before, after, sameContent)
  const [old, kept] = [resultsIn(before, firstChanged), resultsIn(after, firstChanged)]
  // A strategy may have copied a result that it kept. Ids and texts can repeat, so copies are counted by both.
  const copies = new Map<string, Map<string, number>>()
  for (const part of without(kept, old)) {
    const [texts, text] = [copies.get(part.id) ?? new Map<string, number>(), textOfPart(part)]
    copies.set(part.id, texts.set(text, (texts.get(text) ?? 0) + 1))
  }
  const wasCopied = (part: Result): boolean => {
    const texts = copies.get(part.id)
    if (texts === undefined) return false
    const text = textOfPart(part)
    const left = texts.get(text) ?? 0
    if (left > 0) texts.set(text, left - 1)
    return left > 0
  }
  const removedResults = without(old, kept).flatMap((part) => (wasCopied(part) ? [] : { id: part.id, name: part.name }))
  return { firstChanged, removedResults }
}
