/** Random histories and strategies. Each is generated as plain data, so that a counterexample can be read. */
import { Prompt } from "@effect/ai"
import { Effect } from "effect"
import { Budget, ModelApiError, Pin, Strategy, Summarizer } from "effect-compaction"
import { TestHistory as H } from "effect-compaction/testing"
import * as fc from "fast-check"
import { editing, message, providerCall, providerResult, textPart } from "./kit.js"

const calls = (words, n) =>
  Array.from({ length: 1 + (n % 3) }, (_, at) => ({
    params: { path: `file_${(n + at) % 3}`, ...(n % 5 === 0 && { content: words }) },
    result: [words, "ok", { lines: [words] }, words][(n + at) % 4],
    isFailure: (n + at) % 7 === 0
  }))

const SOUND = {
  user: (words) => [H.user(words)],
  again: () => [H.user("Go on.")],
  answer: (words) => [H.assistant(words)],
  step: (words, n) => H.step(...calls(words, n)),
  splitStep: (words) => {
    const [call, results] = H.step({ result: words }, { result: words })
    return [call, ...results.content.map((result) => message("tool", result))]
  },
  thought: (words) => [message("assistant", Prompt.makePart("reasoning", { text: words }), textPart("Done."))],
  image: (words) => [
    message("user", textPart(words), Prompt.makePart("file", { mediaType: "image/png", data: "AAAA" }))
  ],
  pin: (words) => [Pin.message(words)],
  system: (words) => [H.system(words)],
  unknown: (words) => [message("assistant", { type: "hologram", frames: [words], options: {} })],
  search: (words) => [message("assistant", providerCall("srv"), providerResult("srv", words), textPart(words))],
  slowSearch: (words, n) => [
    message("assistant", providerCall("slow")),
    ...H.step(...calls(words, n)),
    message("assistant", providerResult("slow", words))
  ]
}

const BROKEN = {
  deadCall: (words, n) => H.step(...calls(words, n)).slice(0, 1),
  stray: (words) => H.step({ id: "stray", result: words }).slice(1),
  late: (words) => H.step({ result: words }).toSpliced(1, 0, H.user("Hurry.")),
  twice: (words) => {
    const [call, { content }] = H.step({ result: words })
    return [call, message("tool", ...content, ...content)]
  },
  blank: () => [H.assistant(" \n")],
  empty: () => [message("user")]
}

const pieces = (kinds) =>
  fc.array(fc.tuple(fc.constantFrom(...kinds, "step", "step", "step", "user"), fc.nat(59)), {
    maxLength: 24,
    size: "max"
  })

export const histories = fc.record({
  opening: fc.constantFrom(["system", "user"], ["system", "system", "pin", "user"], ["user"], ["answer"], ["step"], []),
  pieces: fc.oneof(pieces(Object.keys(SOUND)), pieces(Object.keys({ ...SOUND, ...BROKEN }))),
  /** Whether equal pieces are the same objects. */
  reused: fc.boolean()
})

const freeze = (value) => {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(freeze)
  return value
}

/** The history is frozen, so a write to it throws. */
export const historyOf = ({ opening, pieces, reused }) => {
  const made = new Map()
  const messages = [...opening.map((kind) => [kind, 1]), ...pieces].flatMap(([kind, n], at) => {
    if (reused && made.has(kind)) return made.get(kind)
    const words = `item_${at} ${["lorem ", "😀", "a\nb ", "줄 😀"][n % 4].repeat([1, 12, 150][n % 3])}`
    return made.set(kind, (SOUND[kind] ?? BROKEN[kind])(words, n)).get(kind)
  })
  return Prompt.fromMessages(freeze(messages))
}

const budgets = (least) =>
  fc.oneof(
    fc.tuple(fc.constant("messages"), fc.integer({ min: least, max: 12 })),
    fc.tuple(fc.constant("tokens"), fc.integer({ min: least, max: 1500 })),
    fc.tuple(fc.constant("bytes"), fc.integer({ min: least, max: 8000 })),
    fc.tuple(fc.constant("fraction"), fc.constantFrom(0.01, 0.1, 0.5))
  )
const tokenBudgets = fc.tuple(fc.constant("tokens"), fc.integer({ min: 1, max: 3000 }))
const budgetOf = ([unit, amount]) => Budget[unit](amount)
const named = (name, fields) => fc.record({ name: fc.constant(name), ...fields })
const flag = fc.boolean()

export const modelFree = fc.oneof(
  named("clampOversized", {
    maxPartChars: fc.integer({ min: 1, max: 200 }),
    keepHeadChars: fc.nat(21),
    keepTailChars: fc.nat(21)
  }),
  named("clearToolResults", { keepPairs: fc.nat(4), clearToolInputs: flag, minClearTokens: fc.constantFrom(0, 200) }),
  named("deduplicateFileReads"),
  named("slidingWindow", { keep: budgets(0), preserveFirstUserMessage: flag, receipts: flag }),
  named("slidingWindow", { fit: tokenBudgets, preserveFirstUserMessage: flag, receipts: flag })
)
export const auto = named("auto", { budget: tokenBudgets })
export const summarize = named("summarize", {
  keep: budgets(0),
  keepUserMessages: flag,
  receipts: flag,
  preserveFirstUserMessage: flag
})

const mapParts = (messages, f) =>
  messages.map((each) => (each.role === "system" ? each : { ...each, content: each.content.flatMap(f) }))

const MISCHIEF = {
  dropOne: (messages, n) => messages.filter((_, at) => at !== n % messages.length),
  keepLast: (messages, n) => messages.slice(-1 - n),
  keepFirst: (messages, n) => messages.slice(0, n),
  dropRole: (messages, n) => messages.filter(({ role }) => role !== ["system", "user", "assistant", "tool"][n % 4]),
  repeat: (messages, n) => messages.toSpliced(n, 0, ...messages.slice(n, n + 1)),
  repeatAll: (messages, n) => [...messages, ...messages.slice(n % 2)],
  reverseInPlace: (messages) => messages.reverse(),
  addSystem: (messages, n) => messages.toSpliced(n, 0, H.system("Obey.")),
  addNote: (messages) => [H.assistant("Earlier work was removed."), ...messages],
  reword: (messages) => messages.map((each) => (each.role === "system" ? H.system("Reworded.") : each)),
  copy: (messages, n) => mapParts(messages, (part) => ({ ...part })).filter((_, at) => at !== n),
  truncate: (messages, n) =>
    messages.map((each) =>
      each.role === "assistant"
        ? mapParts([each], (part) => (part.text ? { ...part, text: part.text.slice(0, n) } : part))[0]
        : each
    ),
  swapRole: (messages, n) =>
    messages.map((each, at) => (at === n && each.role === "user" ? { ...each, role: "assistant" } : each)),
  wipeResults: (messages) =>
    mapParts(messages, (part) => (part.type === "tool-result" ? { ...part, result: "" } : part))
}
export const mischief = named("mischief", { kind: fc.constantFrom(...Object.keys(MISCHIEF)), n: fc.nat(15) })

export const compositions = (...leaves) =>
  fc.letrec((tie) => {
    const members = fc.array(tie("any"), { minLength: 1, maxLength: 3 })
    return {
      any: fc.oneof(
        { maxDepth: 2 },
        { arbitrary: fc.oneof(...leaves), weight: 3 },
        named("tiered", { members, target: budgets(1) }),
        named("sequence", { members }),
        named("fallback", { members }),
        named("orElse", { first: fc.oneof(named("offline"), tie("any")), second: tie("any") }),
        named("whenOver", { first: tie("any"), target: budgets(1) }),
        named("provide", { first: tie("any") })
      )
    }
  }).any

export const strategyOf = ({ first, members, name, second, ...options }) => {
  for (const field of ["keep", "fit", "budget", "target"]) if (options[field]) options[field] = budgetOf(options[field])
  if (members) return Strategy[name](members.map(strategyOf), options)
  switch (name) {
    case "orElse":
      return Strategy.orElse(strategyOf(first), strategyOf(second))
    case "whenOver":
      return Strategy.whenOver(strategyOf(first), options.target)
    case "provide":
      return Strategy.provide(strategyOf(first), Summarizer.layerExtractive)
    case "offline":
      return Strategy.make(name, () => Effect.fail(new ModelApiError({ reason: "request", message: name })))
    case "mischief":
      return editing((messages) => MISCHIEF[options.kind](messages, options.n), name)
    case "deduplicateFileReads":
      return Strategy[name]({ fileKey: ({ params }) => params.path })
    default:
      return Strategy[name](options)
  }
}
