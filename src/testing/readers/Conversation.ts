import * as Prompt from "@effect/ai/Prompt"
import type { Work } from "../../internal/base/yielding.js"
import type { Transcript } from "../Transcript.js"
import { type Options, type Parts, type ToolOutput, toOptions } from "./parts.js"
import { type Json, Malformed } from "./shapes.js"

export interface Format {
  readonly name: Transcript["format"]
  /** Whether the item has something that only this format has. */
  readonly recognises: (item: Json) => boolean
  readonly read: (item: Json, conversation: Conversation) => void
}

export interface ToolResult extends ToolOutput {
  readonly id: string
  /** Used when the call is not in the transcript. */
  readonly name?: string | null | undefined
  readonly isFailure?: boolean
}

interface Draft {
  readonly role: "user" | "assistant" | "tool"
  readonly content: Array<Prompt.Part>
  readonly unread: Record<string, unknown>
}

// Unknown blocks are outside the part types of every role.
const finished = ({ content, role, unread }: Draft): Prompt.Message =>
  Prompt.makeMessage(role, { content: content as Array<never>, options: toOptions({ unread }) })

/** The calls of one assistant message that share an id, and how many of them have a result. */
interface Calls {
  readonly index: number
  readonly names: Array<string>
  answered: number
}

/** Collects what the readers find, and groups it into messages. */
export class Conversation {
  private readonly entries: Array<Draft | Prompt.Message> = []
  private readonly calls = new Map<string, Calls>()
  private lastCallId: string | undefined
  /** The latest assistant message, until a user or system message follows it. */
  private reply: { readonly draft: Draft; readonly index: number; readonly id: unknown } | undefined
  readonly usage = new Map<number, { readonly inputTokens: number; readonly outputTokens: number }>()
  readonly timestamps = new Map<number, number>()
  model: string | undefined
  /** The index of the assistant message that the latest addition went to, if it went to one. */
  replyIndex: number | undefined
  /** The time of the item that is being read, for the assistant messages that come of it. */
  time: number | undefined

  get isEmpty(): boolean {
    return this.entries.length === 0
  }

  /** Adds a message that needs no grouping, and gives its index. */
  message(message: Prompt.Message): number {
    this.endReply()
    const index = this.entries.push(message) - 1
    if (message.role === "assistant") this.replyAt(index)
    return index
  }

  /** One message for each part, since a system message holds a single string. */
  system(parts: Parts, unread?: Json): void {
    for (const part of parts) {
      if (part.type !== "text") throw new Malformed("a system prompt holds something other than text")
      const options = { ...toOptions({ unread }), ...part.options }
      this.message(Prompt.makeMessage("system", { content: part.text, options }))
    }
  }

  user(parts: Parts, unread?: Json): void {
    this.endReply()
    this.entries.push({ role: "user", content: [...parts], unread: { ...unread } })
  }

  /**
   * Starts an assistant message, unless the latest one has the same response id. Logs write a response a block at a
   * time, with the results of its first calls in between.
   */
  assistant(parts: Parts, unread?: Json, responseId?: unknown): void {
    if (responseId === undefined || this.reply?.id !== responseId) this.endReply()
    this.extend(parts, unread, responseId)
  }

  /** Adds to the assistant message if nothing has followed it, for a format whose responses are lists of items. */
  item(parts: Parts, unread?: Json): void {
    if (this.reply?.index !== this.entries.length - 1) this.endReply()
    this.extend(parts, unread)
  }

  /** Adds a result to the tool message in progress, or starts one. */
  result(result: ToolResult, options: Options): void {
    const part = this.resultPart(result, options, false)
    this.replyIndex = undefined
    const last = this.entries.at(-1)
    if (last !== undefined && "unread" in last && last.role === "tool") last.content.push(part)
    else this.entries.push({ role: "tool", content: [part], unread: {} })
  }

  /** Adds the result of a tool that the provider ran, which belongs in the assistant message. */
  serverResult(result: Omit<ToolResult, "id"> & { readonly id: string | null | undefined }, options: Options): void {
    // Without an id, it answers the call just before it.
    const id = result.id ?? this.lastCallId
    if (id === undefined) throw new Malformed("a tool result has no id and follows no call")
    this.extend([this.resultPart({ ...result, id }, options, true)])
  }

  /** Makes sure that the next item starts a message. */
  endReply(): void {
    this.reply = undefined
    this.replyIndex = undefined
  }

  *toPrompt(): Work<Prompt.Prompt> {
    const messages: Array<Prompt.Message> = []
    for (const entry of this.entries) {
      messages.push("unread" in entry ? finished(entry) : entry)
      yield
    }
    return Prompt.fromMessages(messages)
  }

  /** Adds to the assistant message in progress, or starts one. */
  extend(parts: Parts, unread?: Json, id?: unknown): void {
    if (this.reply === undefined) {
      const draft: Draft = { role: "assistant", content: [], unread: Object.create(null) }
      this.reply = { draft, index: this.entries.push(draft) - 1, id }
    }
    const { draft, index } = this.reply
    this.replyAt(index)
    Object.assign(draft.unread, unread)
    for (const part of parts) {
      draft.content.push(part)
      if (part.type !== "tool-call") continue
      this.lastCallId = part.id
      const calls = this.calls.get(part.id)
      if (calls?.index === index) calls.names.push(part.name)
      else this.calls.set(part.id, { index, names: [part.name], answered: 0 })
    }
  }

  /** Of a response that was logged block by block, the first block's time counts. */
  private replyAt(index: number): void {
    this.replyIndex = index
    if (this.time !== undefined && !this.timestamps.has(index)) this.timestamps.set(index, this.time)
  }

  /** Ids can repeat, so a result answers the first open call of the latest message that used its id. */
  private resultPart(result: ToolResult, options: Options, providerExecuted: boolean): Prompt.Part {
    const calls = this.calls.get(result.id)
    const name = calls?.names[calls.answered++] ?? result.name ?? calls?.names.at(-1) ?? "unknown"
    return Prompt.makePart("tool-result", {
      id: result.id,
      name,
      result: result.result,
      ...(result.modelOutput && { modelOutput: result.modelOutput as ReadonlyArray<never> }),
      isFailure: result.isFailure ?? false,
      providerExecuted,
      options: toOptions(options)
    })
  }
}
