/** How a placeholder, a digest or a receipt tells the model where to find what was removed. */
import * as Effect from "effect/Effect"
import type { Messages, Part } from "../history/parts.js"
import type { Run } from "./runState.js"

/** The words for an id, if there is one and the model has the tool that reads it. */
export const pointerTo = (id: string | undefined, { canRecall }: Run): string | undefined =>
  canRecall && id !== undefined ? `archived as ${id}` : undefined

/** The id under which a part's original can be read. */
export const idOfPart = (part: Part, { canRecall, pendingArchive, transcriptIds }: Run): string | undefined =>
  transcriptIds === undefined ? pendingArchive?.idOf(part) : canRecall ? transcriptIds.ofPart(part) : undefined

/** Archives messages that are about to be removed, and gives the pointer to their listing. */
export const pointerToAll = Effect.fnUntraced(function* (messages: Messages, run: Run) {
  const { canRecall, pendingArchive, transcriptIds } = run
  const listing = pendingArchive && (yield* pendingArchive.keepAll(messages))
  return pointerTo(canRecall && transcriptIds ? transcriptIds.ofMessages(messages) : listing, run)
})
