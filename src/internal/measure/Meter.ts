import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { reference } from "#compat"
import { sumOf } from "../base/collections.js"
import { ContextOverflowError } from "../base/errors.js"
import { memo } from "../base/memo.js"
import { tailStart } from "../history/cut.js"
import { charsOf, systemHashOf, systemIn } from "../history/historyFacts.js"
import { type Anchor, type Fingerprint, isRequest } from "../history/marks.js"
import type { Message, Messages } from "../history/parts.js"
import { currentPins } from "../history/pins.js"
import { visible } from "../providers/nativeBoundary.js"
import { type Definition, hashOfDefinitions } from "../providers/toolDefinitions.js"
import { newestAnchor } from "./usageAnchor.js"
import { type Budget, inTokens } from "./budgets.js"
import { bytesOf, bytesOfMessage } from "./bytes.js"
import { predict, ratioOf } from "./calibration.js"
import { type Count, type Counter, counterOf, estimator } from "./counter.js"
import { type Anchored, isImplausible } from "./checkReportedUsage.js"
import { Tokenizer } from "./tokenizer.js"
import { type Limits, resolveWindow, type Window } from "./window.js"

export interface ContextUsage {
  readonly usedTokens: number
  readonly windowTokens: number
  readonly fraction: number
  /** False when the window is only the fallback. */
  readonly resolved: boolean
}

/** What a request holds besides its history. `tools` is `undefined` when the caller did not say. */
export interface RequestFacts {
  readonly tools?: ReadonlyArray<Definition> | undefined
  readonly limits?: Limits | undefined
  /** The model to presume, in place of the newest response's, when the caller names none. */
  readonly usualModel?: string | undefined
  /** How long the provider keeps a prefix cached. Default five minutes. */
  readonly cacheMillis?: number | undefined
}

/** A request's size is `overhead + ratio × counted tokens`. */
interface Scale {
  readonly overhead: number
  readonly ratio: number
}

/** What a tokenizer makes of the messages that an anchor covers. It can be worked out only before they are edited. */
const coveredBy = memo((_: Count) => new WeakMap<Anchor, number>())

/** The meter of the compaction under way, so that a strategy which measures a prompt gets its trigger's figure. @internal */
export const CurrentMeter = reference<Meter | undefined>("effect-compaction/CurrentMeter", () => undefined)

/**
 * Measures one request, and the edits of it that a strategy proposes. A *size* is the whole request in the provider's
 * tokens, tool definitions included. *Counted* tokens are those of messages alone, as `counter` counts them.
 */
export class Meter {
  readonly counter: Counter
  readonly window: Window
  /** The history before any edit. @internal */
  readonly origin: Messages
  /** @internal */
  readonly request: RequestFacts
  private originAnchor: Anchored | undefined
  private originScale: Scale | undefined
  private originSize: number | undefined
  private originTotal: number | undefined

  /** @internal */
  constructor(context: Context.Context<never>, origin: Messages, request: RequestFacts) {
    this.origin = origin
    this.request = request
    this.counter = counterOf(Context.get(context, Tokenizer))
    this.window = resolveWindow(context, origin, request.limits, request.usualModel)
  }

  /** The size of a request with these messages: the one figure that every trigger, warning and gauge uses. */
  size(messages: Messages): number {
    return messages === this.origin ? (this.originSize ??= this.measure(messages)) : this.measure(messages.slice())
  }

  /** A budget in its own unit, with a fraction as tokens. */
  amountOf({ amount, unit }: Budget): number {
    return unit === "fraction" ? Math.max(1, Math.floor(this.window.tokens * amount)) : amount
  }

  /** Whether a request with these messages is strictly over a budget. */
  exceeds(messages: Messages, budget: Budget): boolean {
    if (inTokens(budget)) return this.size(messages) > this.amountOf(budget)
    const own = messages === this.origin ? messages : messages.slice()
    const seen = visible(own, this.window.provider)
    return (budget.unit === "bytes" ? bytesOf(seen) : seen.length - systemIn(own).length) > budget.amount
  }

  /** What one message takes of a budget. */
  weigher(budget: Budget): (message: Message) => number {
    return inTokens(budget) ? this.counter.message : budget.unit === "bytes" ? bytesOfMessage : () => 1
  }

  /** Where a tail of `keep`, less what is `spent`, starts. A message tail grows to a step boundary; the others shrink. */
  tailStart(messages: Messages, keep: Budget, spent = 0): number {
    return tailStart(messages, this.amountOf(keep) - spent, this.weigher(keep), keep.unit === "messages")
  }

  /** How full the window is with these messages. */
  usage(messages: Messages): ContextUsage {
    const usedTokens = this.size(messages)
    const { resolved, tokens: windowTokens } = this.window
    return { usedTokens, windowTokens, fraction: usedTokens / windowTokens, resolved }
  }

  /** How many counted tokens a request of `size` has room for. */
  roomIn(size: number): number {
    const { overhead, ratio } = this.scale()
    return Math.floor((size - overhead) / ratio)
  }

  /** The size of a request of this many counted tokens: the inverse of `roomIn`. */
  sizeOf(counted: number): number {
    const { overhead, ratio } = this.scale()
    return overhead + ratio * counted
  }

  /** Counts what `size` needs: after an anchor that still holds, only what follows it. @internal */
  load(messages: Messages): Effect.Effect<void> {
    const anchored = this.anchorIn(messages)
    const needed = anchored?.intact ? systemIn(messages).concat(messages.slice(anchored.at + 1)) : messages
    return Effect.map(this.counter.load(needed, this.request.tools), (total) => {
      if (needed === this.origin) this.originTotal = total
    })
  }

  /** The sizes of what no strategy may remove. @internal */
  fixedSizes(messages: Messages) {
    const { overhead, ratio } = this.scale()
    const tokensOf = (some: Messages): number => Math.round(ratio * sumOf(some, this.counter.message))
    // Overhead that has grown with the history is the framing of its messages, which goes when they do.
    const anchor = this.anchorIn(this.origin)?.anchor
    const first = anchor === undefined ? overhead : anchor.overhead + ratio * this.toolGrowth(anchor)
    const tools = Math.min(overhead, Math.max(first, this.counter.definitions(this.request.tools ?? [])))
    return {
      systemTokens: tokensOf(systemIn(messages)),
      toolTokens: Math.round(tools),
      pinTokens: tokensOf(currentPins(messages)),
      requestTokens: tokensOf(messages.filter(isRequest).slice(-1))
    }
  }

  /** Their sum. @internal */
  fixedTokens(messages: Messages): number {
    return sumOf(Object.values(this.fixedSizes(messages)), (tokens) => tokens)
  }

  /** The error for a request that cannot be brought under a limit. */
  overflow(messages: Messages, limitTokens: number): ContextOverflowError {
    return new ContextOverflowError({ limitTokens, usedTokens: this.size(messages), ...this.fixedSizes(messages) })
  }

  /** The newest anchor, if the model in use reported it and it could be true. @internal */
  anchorIn(messages: Messages): Anchored | undefined {
    const find = () => {
      const found = newestAnchor(messages, this.window.model, this.window.provider)
      const isOver = found?.intact && found.anchor.input + found.anchor.output > this.window.tokens
      return isOver && isImplausible(messages, found) ? undefined : found
    }
    return messages === this.origin ? (this.originAnchor ??= find()) : find()
  }

  private measure(messages: Messages): number {
    const anchored = this.anchorIn(messages)
    return Math.max(0, Math.round(anchored?.intact ? this.fromAnchor(messages, anchored) : this.fromScale(messages)))
  }

  /** A caller's own tokenizer is taken at its word. */
  private ratioAt(anchor: Anchor): number {
    return this.counter.text === estimator.text ? ratioOf(anchor) : 1
  }

  /** The growth since a fingerprint, which was taken with the default estimator. */
  private growth(then: Fingerprint, tokensNow: (counter: Counter) => number): number {
    const [now, estimated] = [tokensNow(this.counter), tokensNow(estimator)]
    return now - then.tokens * (estimated > 0 ? now / estimated : 1)
  }

  private toolGrowth(anchor: Anchor): number {
    const { tools } = this.request
    return tools && anchor.tools && hashOfDefinitions(tools) !== anchor.tools.hash
      ? this.growth(anchor.tools, (counter) => counter.definitions(tools))
      : 0
  }

  private systemGrowth(messages: Messages, anchor: Anchor): number {
    const system = systemIn(messages)
    return systemHashOf(system) === anchor.system.hash
      ? 0
      : this.growth(anchor.system, (counter) => sumOf(system, counter.message))
  }

  private fromAnchor(messages: Messages, { anchor, at }: Anchored): number {
    const added = messages.slice(at + 1).filter((message) => message.role !== "system")
    const grown = this.ratioAt(anchor) * (this.systemGrowth(messages, anchor) + this.toolGrowth(anchor))
    return this.counter.text === estimator.text
      ? predict(anchor, added) + grown
      : anchor.input + anchor.output + sumOf(added, this.counter.message) + grown
  }

  private fromScale(messages: Messages): number {
    const { overhead, ratio } = this.scale()
    const seen = visible(messages, this.window.provider)
    return overhead + ratio * ((seen === this.origin && this.originTotal) || this.counter.total(seen))
  }

  private scale(): Scale {
    return (this.originScale ??= this.findScale())
  }

  private findScale(): Scale {
    const { counter, origin } = this
    const anchored = this.anchorIn(origin)
    if (anchored === undefined) return { overhead: counter.definitions(this.request.tools ?? []), ratio: 1 }
    const { anchor, at, intact } = anchored
    const ratio = this.ratioAt(anchor)
    const grown = ratio * this.toolGrowth(anchor)
    const reported = anchor.input + anchor.output
    if (visible(origin, this.window.provider) !== origin) return { overhead: anchor.overhead + grown, ratio }

    const system = sumOf(systemIn(origin), counter.message)
    const anchoredPart = origin.slice(0, at + 1).filter(({ role }) => role !== "system")
    const history = counter.total(anchoredPart)
    if (intact) coveredBy(counter.text).set(anchor, history + system - this.systemGrowth(origin, anchor))
    const covered = coveredBy(counter.text).get(anchor)
    if (covered !== undefined) {
      const fitted = Math.min(ratio, reported / Math.max(1, covered))
      return { overhead: Math.max(0, reported - fitted * covered + grown), ratio: fitted }
    }
    // The edit was made elsewhere. Guess what went from its length, and believe no more overhead than was first seen.
    const guessed = system + (history * anchor.chars) / Math.max(1, charsOf(anchoredPart))
    const overhead = Math.min(anchor.overhead, reported - ratio * guessed) + grown
    return { overhead: Math.max(overhead, counter.definitions(this.request.tools ?? [])), ratio }
  }
}
