/** Questions about a run, and how much of what answers them a request holds. */
import * as Effect from "effect/Effect"
import { isJson } from "../../internal/base/json.js"
import { memo } from "../../internal/base/memo.js"
import * as Options from "../../internal/base/options.js"
import type { Message, Messages } from "../../internal/history/parts.js"
import { absentFrom } from "./recording.js"
import { shownBy } from "./scoredText.js"

/** Something that the model should still know at the end of a run. A strategy never sees it. */
export interface Probe {
  readonly question: string
  readonly answer: string
  /** Quotations from the run that give the answer. Each should lie within one line. */
  readonly evidence: ReadonlyArray<string>
}

/** A strategy may re-wrap text, quote it or put it in a table, and the fact is still there. */
const flattened = (text: string): string => text.replace(/[\s|>]+/g, " ")
const quotationOf = (evidence: string): string => flattened(evidence).trim()
const flatTextOf = memo((message: Message) => flattened(shownBy(message)))

/** The share of the probes' evidence that a request holds. */
export const shareInView = (request: Messages, probes: ReadonlyArray<Probe>): Effect.Effect<number> => {
  const wanted = probes.flatMap(({ evidence }) => evidence.map(quotationOf))
  return Effect.map(absentFrom(request, wanted, flatTextOf), ({ length }) => 1 - length / wanted.length)
}

const evidenceRule = Options.listOf(
  Options.rule(
    "text with more than white space, | and >",
    (value) => typeof value === "string" && quotationOf(value) !== ""
  )
)
const listRule = Options.rule("a list of probes", Array.isArray)
const probeRule = Options.rule("an object with question, answer and evidence", isJson)
const byRunRule = Options.rule("an object with a list of probes under each run's name", isJson)

/** Throws a `RangeError` that names the first field at fault. Other fields of a probe are the user's own. */
export const checkProbes = (owner: string, field: string, probes: unknown): void => {
  Options.check(owner, field, probes, listRule)
  for (const [at, probe] of (probes as ReadonlyArray<Probe>).entries()) {
    Options.check(owner, `${field}[${at}]`, probe, probeRule)
    Options.check(owner, `${field}[${at}].question`, probe.question, Options.text)
    Options.check(owner, `${field}[${at}].answer`, probe.answer, Options.text)
    Options.check(owner, `${field}[${at}].evidence`, probe.evidence, evidenceRule)
  }
}

/** As `checkProbes`, for lists by the name of their run. */
export const checkProbesByRun = (owner: string, byRun: unknown): void => {
  Options.check(owner, "probes", byRun, byRunRule)
  for (const [name, probes] of Object.entries(byRun as object)) {
    checkProbes(owner, `probes[${JSON.stringify(name)}]`, probes)
  }
}
