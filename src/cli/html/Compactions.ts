/** What each compaction of one run did to the history, in a form small enough for a page. */
import * as Effect from "effect/Effect"
import { sumOf } from "../../internal/base/collections.js"
import { detached, elide } from "../../internal/base/text.js"
import type { Message, Messages } from "../../internal/history/parts.js"
import type * as Eval from "../../testing/Eval.js"
import { display } from "../../testing/replay/display.js"
import { printableLines, whole } from "../format.js"

/** A message by its number, or a stretch of the history before the compaction, as its start and length. */
type Piece = number | [start: number, length: number]

/** Only what changed is stored, so that the page grows with the run and not with its square. */
interface Edit {
  readonly request: number
  /** The messages since the compaction before. With what that one left, they are the history before this one. */
  readonly added: ReadonlyArray<number>
  readonly after: ReadonlyArray<Piece>
}

export interface CompactionData {
  readonly messages: ReadonlyArray<readonly [role: string, text: string]>
  /** For each strategy, in order. */
  readonly edits: ReadonlyArray<ReadonlyArray<Edit>>
}

/** The characters of text that a page has for each run, and for all of them. */
const RUN_CHARS = 2_000_000
const PAGE_CHARS = 12_000_000

/** What a strategy wrote is what a reader has come to see, so it may be this many times as long as the rest. */
const WRITTEN_WEIGHT = 20

export class Compactions {
  private readonly numbers = new Map<Message, number>()
  private readonly messages: Array<{ readonly role: string; readonly text: string; readonly weight: number }> = []
  private readonly edits: Array<Array<Edit>> = []

  private numberOf(message: Message, weight: number): number {
    if (!this.numbers.has(message)) {
      this.numbers.set(message, this.messages.push({ role: message.role, text: display(message), weight }) - 1)
    }
    return this.numbers.get(message)!
  }

  private piecesOf(after: Messages, before: Messages): Array<Piece> {
    const places = new Map(before.map((message, at) => [message, at]))
    const pieces: Array<Piece> = []
    for (const message of after) {
      const [at, last] = [places.get(message), pieces.at(-1)]
      if (at === undefined) pieces.push(this.numberOf(message, message.role === "user" ? WRITTEN_WEIGHT : 1))
      else if (Array.isArray(last) && last[0] + last[1] === at) last[1]++
      else pieces.push([at, 1])
    }
    return pieces
  }

  /** The `onRequest` for the next strategy's replay. */
  observer(): NonNullable<Eval.ReplayOptions["onRequest"]> {
    const edits: Array<Edit> = []
    this.edits.push(edits)
    let left = 0
    return ({ compacted, index }, { content: after }, { content: before }) =>
      Effect.sync(() => {
        if (!compacted) return
        const added = before.slice(left).map((message) => this.numberOf(message, 1))
        edits.push({ request: index, added, after: this.piecesOf(after, before) })
        left = after.length
      })
  }

  /** The longest messages lose their middles, until the text fits this run's share of a page of `runs` runs. */
  data(runs: number): CompactionData {
    const room = Math.min(RUN_CHARS, PAGE_CHARS / runs)
    const sizeAt = (limit: number): number =>
      sumOf(this.messages, ({ text, weight }) => Math.min(text.length, limit * weight))
    let limit = room
    while (limit > 1 && sizeAt(limit) > room) limit *= 0.9
    const messages = this.messages.map(({ role, text, weight }) => {
      const half = Math.floor((limit * weight) / 2)
      const shown = elide(text, half, half, (removed) => `\n⟨${whole(removed)} characters not on this page⟩\n`)
      return [role, detached(printableLines(shown))] as const
    })
    return { messages, edits: this.edits }
  }
}
