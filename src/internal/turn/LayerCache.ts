/** What `Compaction.layer` remembers of its callers' histories. Losing an entry may cost a summary, and nothing else. */
import * as Effect from "effect/Effect"
import { memo } from "../base/memo.js"
import { hashOf } from "../base/text.js"
import { sameContent, sameOptions } from "../history/equal.js"
import { appended, factsOfAll } from "../history/historyFacts.js"
import { anchorOf, markOf, withMark } from "../history/marks.js"
import { charsOfMessage } from "../history/messageFacts.js"
import { bodyStart, editMessages, type Message, type Messages, partsOf, textOfMessage } from "../history/parts.js"
import { type Entry, PrefixCache } from "../history/PrefixCache.js"
import { makeUsageTracker, type RunUsage } from "../measure/UsageTracker.js"
import { withLearnt } from "../measure/window.js"
import { acceptedIn } from "./compactTool.js"
import type { Conversation } from "./Conversation.js"
import { hasSameServices, type LayerStore, type Tenant } from "./LayerStore.js"
import type { Session } from "./turnTypes.js"

/** What became of one history that a caller sent. */
interface Sent {
  /** The same messages after the system prompt, with our marks. */
  readonly transcript: Messages
  readonly reply: Message | undefined
  readonly conversation: Conversation
  /** The conversation's usage before this request. */
  readonly usage: RunUsage
  readonly tenant: Tenant
  /** Whether this request edited the context. Such an entry outlives its successors, for callers who go back. */
  readonly edited: boolean
}

const NO_COUNT = { anchor: undefined, doubted: undefined, stall: undefined }

/** The caller's message with the marks of ours. A caller's copy may lack the options that hold a native block. */
const withMarksOf = (ours: Message, theirs: Message): Message =>
  markOf(ours).boundary ? ours : withMark(theirs, { ...NO_COUNT, ...markOf(ours) })

/**
 * `History.append` checks a provider's token count against the caller's whole history, though we may have sent a
 * compacted one. The count then looks too low, as if the server cut prompts. So from the first count that it marked as
 * suspect, none is believed, and none is taken as a sign of such a server.
 */
const withCountsInDoubt = (input: Messages): Messages => {
  const first = factsOfAll(input).firstDoubtAt
  return first < 0 ? input : editMessages(input, (message, at) => (at < first ? message : inDoubt(message)))
}

const inDoubt = memo((message: Message): Message => {
  const { anchor, doubted = anchor, stall } = markOf(message)
  return (anchor ?? stall) === undefined ? message : withMark(message, { ...NO_COUNT, doubted })
})

const callIdsOf = (message: Message): string =>
  partsOf(message)
    .flatMap((part) => (part.type === "tool-call" ? part.id : []))
    .join()

const ownTag = ({ archive, system }: Tenant): string => `system ${system} ${archive}`

/** The same for a reply and for a caller's copy of it, which may have its texts joined or trimmed. */
const replyTag = (reply: Message | undefined): string =>
  reply?.role === "assistant" ? `reply ${hashOf(textOfMessage(reply).replace(/\s/g, "") + callIdsOf(reply))}` : ""

/** A change this small leaves the provider's count true enough. */
const FEW_CHARS = 400

/** The caller's copy of our reply. It may hold a call's arguments as a schema parsed them, with defaults added. */
const markedReply = (ours: Message, theirs: Message): Message => {
  if (sameContent(ours, theirs)) return withMarksOf(ours, theirs)
  const added = charsOfMessage(theirs) - charsOfMessage(ours)
  if (callIdsOf(ours) === "" || callIdsOf(ours) !== callIdsOf(theirs) || Math.abs(added) > FEW_CHARS) return theirs
  const [anchor, doubted] = [anchorOf(ours), anchorOf(ours, "doubted")].map(
    (count) => count && { ...count, chars: count.chars + added }
  )
  return withMarksOf(withMark(ours, { anchor, doubted }), theirs)
}

/** The caller's history with our marks. Their options are the latest, since cache marks move with each request. */
const marked = ({ prefix, value }: Entry<Sent>, input: Messages): Messages =>
  withCountsInDoubt(input).map((message, at) => {
    const ours = at === prefix.length ? value.reply : value.transcript[at]
    if (ours === undefined) return message
    if (at === prefix.length) return markedReply(ours, message)
    return sameOptions(prefix[at]!, input[at]!) ? ours : withMarksOf(ours, message)
  })

export class LayerCache {
  private readonly cache = new PrefixCache<Sent>()

  constructor(private readonly store: LayerStore | undefined) {}

  open(messages: Messages, tenant: Tenant): Effect.Effect<{ conversation: Conversation } & Omit<Session, "recall">> {
    const system = messages.slice(0, bodyStart(messages))
    const input = messages.slice(system.length)
    const found = this.find(input, tenant)
    const known = found === undefined ? withCountsInDoubt(input) : marked(found, input)
    // More than one reply that this process has not seen means a restart, or another machine.
    const unseenReplies = input.slice(found?.prefix.length).filter(({ role }) => role === "assistant").length
    const isMissing = this.store !== undefined && (found === undefined || unseenReplies > 1)
    const restored = isMissing ? this.store!.restore(known, found?.prefix.length ?? 0, tenant) : Effect.succeed(known)
    return Effect.map(restored, (body) => this.sessionOf(input, appended(system, body), found, tenant))
  }

  /**
   * A system prompt often changes between calls, if only by a date. An entry made under another one is used only by
   * a caller who sends back that entry's own reply, and so is carrying on the same conversation.
   */
  private find(input: Messages, tenant: Tenant): Entry<Sent> | undefined {
    const usable = (sent: Sent): boolean => hasSameServices(sent.tenant, tenant)
    const own = this.cache.find(input, () => ownTag(tenant), usable)
    const tagAt = (length: number): string => (length > (own?.prefix.length ?? 0) ? replyTag(input[length]) : "")
    return this.cache.find(input, tagAt, usable) ?? own
  }

  private sessionOf(input: Messages, transcript: Messages, found: Entry<Sent> | undefined, tenant: Tenant) {
    const isRepeat = found?.prefix.length === input.length
    // Two conversations may open alike, so each request gets a tracker of its own.
    const tracker = makeUsageTracker()
    if (found) tracker.usage = isRepeat ? found.value.usage : found.value.conversation.tracker.usage
    const { usage } = tracker
    const conversation: Conversation = { ...found?.value.conversation, tracker }

    // The messages that the entry already holds, so that a history which is decoded for each request is kept once.
    const prefix = editMessages(input, (message, at) => {
      const old = found?.prefix[at]
      return old !== undefined && sameOptions(old, message) ? old : message
    })
    let latest = found && (isRepeat || !found.value.edited) ? found : undefined
    let kept = transcript
    const remember = (edited: Messages, reply?: Message): Effect.Effect<void> => {
      if (latest !== undefined) this.cache.delete(latest)
      const wasEdited = edited !== transcript || (isRepeat && found.value.edited)
      const body = edited.slice(transcript.length - input.length)
      const tags = [ownTag(tenant), ...(reply ? [replyTag(reply)] : [])]
      latest = this.cache.set(prefix, tags, { transcript: body, reply, conversation, usage, tenant, edited: wasEdited })
      const isNew = edited !== kept
      kept = edited
      return isNew && this.store ? this.store.save(withLearnt(body, conversation.learnt ?? {}), tenant) : Effect.void
    }
    return {
      conversation,
      transcript,
      // The step's result shows the request when the caller sends it back, on whichever machine that is.
      queueCompaction: () => {},
      requested: acceptedIn(input.slice(found?.prefix.length)),
      saveEdit: (edited: Messages) => remember(edited),
      saveReply: (edited: Messages, reply: Messages) =>
        remember(
          edited,
          reply.find(({ role }) => role === "assistant")
        ),
      saveProgress: () => Effect.void
    }
  }
}
