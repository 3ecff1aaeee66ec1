import * as Effect from "effect/Effect"
import { editOf, isClientCall, type Messages, partsOf, stepStart } from "../../Edit.js"
import { sumOf } from "../../internal/base/collections.js"
import { eachYielding, runYielding, type Work } from "../../internal/base/yielding.js"
import { filterParts, type Message, type Part, withParts } from "../../internal/history/parts.js"
import { mapStrings, stringsOf, subjectOf } from "../../internal/history/stringsInParts.js"
import type { StrategyContext } from "../../internal/strategy/context.js"
import { excerptOf, OMITTED, type Passage, passagesOf } from "./excerpts.js"
import { Lines, topicality, type Valued, worthOf } from "./relevance.js"

/** An old step. If anything of it stays, so do the agent's text and calls, whole, at the cost of `frame` tokens. */
interface Step {
  readonly start: number
  readonly end: number
  frame: number
}

/** Something that may stay: a passage of a long result or, with no passage, the step's frame alone. */
interface Candidate extends Valued {
  readonly step: Step
  readonly passage: Passage | undefined
  tokens: number
  /** Value for each token, once the value of every line has been given to its newest copy. */
  density: number
}

/** For each call of a step that is about a file: how many steps ago the run last touched that file. */
type Touches = ReadonlyMap<string, number>

/** Shorter strings in a result stay whole with their step. */
const LONG_TEXT = 200
const GAP_TOKENS = 3
/** A call is kept whole or not at all, so none of its lines is there without the others. */
const FRAME_BONUS = 1.5
/** The part of its step's frame that each passage is charged, since several passages usually share one. */
const FRAME_SHARE = 0.15
/** Steps further back than this many times the room would not be chosen, and are not read. */
const REACH = 8

/** The old tool steps of a history, ranked piece by piece by how likely the run is to need them. */
export class StepRanking {
  private readonly candidates: Array<Candidate> = []
  private readonly passages = new Map<Part, Map<string, Array<Passage>>>()
  /** The steps of the results that stay whole. */
  private readonly required: Array<Step> = []
  /** How many steps ago each file was last named in a call. */
  private readonly touched = new Map<string, number>()
  private readonly lines = new Lines()

  constructor(
    private readonly messages: Messages,
    private readonly whole: ReadonlySet<Part>,
    private readonly context: StrategyContext
  ) {}

  /** The tokens of everything that could be chosen. */
  get size(): number {
    const steps = new Set([...this.required, ...this.candidates.map(({ step }) => step)])
    return sumOf(this.candidates, ({ tokens }) => tokens) + sumOf([...steps], ({ frame }) => frame)
  }

  /** Ranks the steps before `tail`. */
  rank(tail: number, room: number): Effect.Effect<void> {
    const { candidates, messages, context } = this
    const factorOf = topicality(messages)
    const weigh = (candidate: Candidate): void => {
      const { passage, step, value } = candidate
      const text = passage?.lines.join("\n")
      if (text !== undefined) candidate.tokens = context.meter.counter.text(text) + GAP_TOKENS
      candidate.density =
        text === undefined
          ? (FRAME_BONUS * value) / Math.max(1, step.frame)
          : (factorOf(text) * value) / (candidate.tokens + FRAME_SHARE * step.frame)
    }
    return runYielding(() => this.readSteps(tail, room)).pipe(
      Effect.flatMap(() => eachYielding(candidates, weigh)),
      Effect.map(() => void candidates.sort((a, b) => b.density - a.density))
    )
  }

  /** The best of the old steps in about `room` tokens, by the index of each message that stays. */
  choose(room: number): Effect.Effect<ReadonlyMap<number, Message>> {
    const steps = new Set<Step>()
    const chosen = new Set<Passage | undefined>()
    let left = room
    const required = this.required.map((step) => ({ step, passage: undefined, tokens: 0 }))
    for (const { passage, step, tokens } of [...required, ...this.candidates]) {
      const cost = tokens + (steps.has(step) ? 0 : step.frame)
      if (cost > left) continue
      left -= cost
      steps.add(step)
      chosen.add(passage)
    }
    const kept = new Map<number, Message>()
    const keep = ({ end, start }: Step): void => {
      for (let at = start; at < end; at++) kept.set(at, this.shorten(at, chosen))
    }
    return Effect.as(eachYielding([...steps], keep), kept)
  }

  /** From the newest step to the oldest. */
  private *readSteps(tail: number, room: number): Work<void> {
    const { lines, messages, context, whole } = this
    let reach = REACH * room
    for (let [end, age] = [messages.length, 0]; end > 0; yield) {
      const step = { start: stepStart(messages, end - 1), end, frame: 0 }
      const members = messages.slice(step.start, end)
      const isAssistant = members[0]!.role === "assistant"
      const isRequired = members.flatMap(partsOf).some((part) => whole.has(part))
      if (step.start >= tail) {
        this.touchesIn(members, age)
        for (const text of members.flatMap(partsOf).flatMap(stringsOf)) {
          for (const passage of yield* passagesOf(text, "other")) yield lines.credit(passage.lines, { value: 0 }, 0)
        }
      } else if (isAssistant && members.at(-1)!.role === "tool" && (reach > 0 || isRequired)) {
        // A model imitates its own earlier calls, so one that had to be shortened does not stay.
        if (!partsOf(members[0]!).some(editOf)) {
          if (isRequired) this.required.push(step)
          yield* this.read(step, members, age, this.touchesIn(members, age))
        }
        reach -= context.meter.counter.total(members)
      }
      end = step.start
      age += Number(isAssistant)
    }
  }

  private touchesIn(members: Messages, age: number): Touches {
    const touches = new Map<string, number>()
    for (const call of members.flatMap(partsOf).filter(isClientCall)) {
      const subject = subjectOf(call)
      if (subject === undefined) continue
      touches.set(call.id, this.touched.getOrInsert(subject, age))
    }
    return touches
  }

  private *read(step: Step, members: Messages, age: number, touches: Touches): Work<void> {
    const { counter } = this.context.meter
    const parts = members.flatMap(partsOf).filter((part) => part.type !== "reasoning")
    const candidate = (passage?: Passage): Candidate => ({ step, passage, value: 0, tokens: 0, density: 0 })
    const frame = candidate()
    for (const part of parts.reverse()) {
      const touched = "id" in part ? touches.get(part.id) : undefined
      const worth = worthOf(part, age, touched)
      if (part.type !== "tool-result" || this.whole.has(part)) {
        // What the agent said, and its paths and commands, are the log's to hold.
        const texts =
          part.type === "text"
            ? []
            : stringsOf(part).filter(
                (text) =>
                  text.includes("\n") || text.length >= LONG_TEXT || (touched !== undefined && text !== subjectOf(part))
              )
        for (const text of texts) yield this.lines.credit(text.split("\n"), frame, worth)
        step.frame += counter.part(part)
        continue
      }
      const source = editOf(part) === "cut" ? "excerpt" : touched === undefined ? "other" : "file"
      const texts = new Map<string, Array<Passage>>()
      const long: Array<string> = []
      step.frame += counter.part(
        mapStrings(part, (text) => (text.length < LONG_TEXT ? text : (long.push(text), OMITTED)))
      )
      for (const text of long) {
        if (texts.has(text)) continue
        texts.set(text, yield* passagesOf(text, source))
        for (const each of texts.get(text)!.map(candidate)) {
          yield this.lines.credit(each.passage!.lines, each, worth)
          if (each.value > 0) this.candidates.push(each)
        }
      }
      if (texts.size > 0) this.passages.set(part, texts)
    }
    if (frame.value > 0) this.candidates.push(frame)
  }

  private shorten(at: number, chosen: ReadonlySet<Passage | undefined>): Message {
    const original = this.messages[at]!
    const message = filterParts(original, (part) => part.type !== "reasoning") ?? original
    const parts = partsOf(message).map((part, index) => {
      const texts = this.passages.get(part)
      if (texts === undefined) return part
      const rewrite = (pointer: string): Part =>
        mapStrings(part, (text) => {
          const passages = texts.get(text)
          return passages ? excerptOf(passages, (passage) => chosen.has(passage), pointer) : text
        })
      return this.context.shorten({ at, index, part }, rewrite)?.part ?? part
    })
    return parts.every((part, index) => part === partsOf(message)[index]) ? message : withParts(message, parts)
  }
}
