/** Removes the causes of a refusal that no compaction would. A repair is saved as a checkpoint, like a compaction. */
import * as Effect from "effect/Effect"
import { editMessages, type Messages } from "../history/parts.js"
import { contextOf, withCheckpoint } from "../history/transcript.js"
import { mendSteps, violationsOf } from "../history/validate.js"
import { withoutStaleThinking } from "../measure/usageAnchor.js"
import { countThinking, removeStaleReasoning, withoutNativeBlocks, withoutThinking } from "../providers/reasoning.js"
import { publish, type RepairEvent } from "../report/event.js"
import { sinksOf } from "./runStrategy.js"
import type { Turn } from "./turnTypes.js"

/** A transcript, and the context that is its view. */
export interface TranscriptView {
  readonly transcript: Messages
  readonly messages: Messages
}

/** The same transcript, with a checkpoint by which its context is `messages`. */
export const withEditedContext = (view: TranscriptView, messages: Messages): TranscriptView => {
  if (messages === view.messages) return view
  const transcript = withCheckpoint(view.transcript, messages)
  return { transcript, messages: transcript === view.transcript ? messages : contextOf(transcript) }
}

/** Some providers take a conversation that opens on a greeting, so that is left alone. */
const mended = (messages: Messages): Messages =>
  violationsOf(messages).some(({ rule }) => rule !== "first-role")
    ? removeStaleReasoning(messages, mendSteps(messages)).messages
    : messages

/** For a provider that has refused a signature. The history may not fit without its native blocks, so they go last. */
export const withoutSignatures = (messages: Messages): Messages => {
  const fresh = withoutThinking(messages)
  return fresh === messages ? editMessages(messages, withoutNativeBlocks) : fresh
}

export const repair = Effect.fnUntraced(function* (turn: Turn, transcript: Messages, isSignatureRefused: boolean) {
  const repairs: ReadonlyArray<readonly [RepairEvent["cause"], (messages: Messages) => Messages]> = [
    ["broken-history", mended],
    ["stale-thinking", isSignatureRefused ? withoutSignatures : (each) => withoutStaleThinking(each, turn.tools)]
  ]
  let view: TranscriptView = { transcript, messages: contextOf(transcript) }
  for (const [cause, edit] of repairs) {
    const [before, after] = [view.messages, edit(view.messages)]
    if (after === before) continue
    view = withEditedContext(view, after)
    const thinkingRemoved = countThinking(before) - countThinking(after)
    yield* publish(sinksOf(turn), () => ({ _tag: "Repair", cause, thinkingRemoved }))
  }
  return view
})
