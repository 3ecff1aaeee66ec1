/** A strategy of one's own has what the built-in ones have. */
import { Prompt, Tool, Toolkit } from "@effect/ai"
import * as KeyValueStore from "@effect/platform/KeyValueStore"
import { Effect, Layer, Option, Schema } from "effect"
import {
  Archive,
  Budget,
  Compaction,
  ContextUsage,
  ContextWindowResolver,
  Edit,
  RunUsage,
  Strategy,
  Summarizer
} from "effect-compaction"
import { TestHistory as H, TestModel, TestSummarizer } from "effect-compaction/testing"
import { describe, expect, it } from "vitest"
import { toolParameters } from "#test-compat"
import { wrapped } from "../../support/chats.js"
import { compact, failure, prepare, resultsOf, run } from "../../support/kit.js"

const history = H.toolLoop(10)
const window = Strategy.slidingWindow({ keep: Budget.messages(2) })

const ask = (text) =>
  Effect.flatMap(Summarizer.Summarizer, ({ summarize }) =>
    summarize({ prompt: text, instructions: "Sum up.", focus: undefined, previous: undefined, messages: [] })
  )
const asking = (times) =>
  Strategy.make("asking", (prompt) => Effect.as(Effect.forEach(["a", "b", "c"].slice(0, times), ask), prompt))

const spansOf = async (program) => {
  const spans = []
  const traced = Effect.flatMap(Effect.tracer, (tracer) => {
    const span = (...args) => spans[spans.push(tracer.span(...args)) - 1]
    return Effect.withTracer(Effect.withSpan(program, "caller"), Object.assign(Object.create(tracer), { span }))
  })
  await run(traced, TestModel.make().layer)
  const ended = spans.filter(({ status }) => status._tag === "Ended")
  return Object.fromEntries(ended.map(({ name, parent }) => [name, Option.getOrUndefined(parent)?.name]))
}

describe.each([
  ["one of our layers", (calls) => Summarizer.layer(() => Effect.sync(() => (calls.push(1), "Notes.")))],
  [
    "a service made by hand",
    (calls) =>
      Layer.succeed(Summarizer.Summarizer, {
        usesModel: true,
        summarize: () => Effect.sync(() => (calls.push(1), { text: "Notes." }))
      })
  ]
])("calls of a summariser from %s", (_, layerOf) => {
  it("are counted once each", async () => {
    const program = Effect.andThen(Compaction.compact(history, asking(3)), RunUsage.current)
    expect(await run(program, layerOf([]), RunUsage.layer())).toMatchObject({ requests: 3, outputTokens: 6 })
  })

  it("are limited", async () => {
    const calls = []
    const error = await failure(history, asking(3), layerOf(calls), RunUsage.layer({ maxRequests: 1 }))
    expect([error._tag, calls.length]).toEqual(["UsageLimitError", 1])
  })

  it("are traced", async () => {
    expect(await spansOf(Effect.provide(Compaction.compact(history, asking(1)), layerOf([])))).toMatchObject({
      "invoke_agent summarizing_compaction": "compact_messages",
      compact_messages: "caller"
    })
  })
})

it("counts a call of the summariser outside any strategy", async () => {
  expect((await run(Effect.andThen(ask("a"), RunUsage.current), RunUsage.layer())).requests).toBe(1)
})

describe("provide", () => {
  it("applies an archive", async () => {
    const store = await run(KeyValueStore.KeyValueStore, Layer.fresh(KeyValueStore.layerMemory))
    const archive = Layer.provide(
      Archive.layer({ conversation: "c" }),
      Layer.succeed(KeyValueStore.KeyValueStore, store)
    )
    const search = Effect.flatMap(Archive.Archive, (service) => service.search("Contents of file 3"))
    await run(Compaction.preview(history, Strategy.provide(window, archive)))
    expect(await run(search, archive)).toEqual([])
    await compact(history, Strategy.provide(window, archive))
    expect((await run(search, archive))[0].snippet).toContain("Contents of file 3")
  })

  it("applies a usage scope", async () => {
    const strategy = Strategy.provide(asking(3), RunUsage.layer({ maxRequests: 2 }))
    expect(await failure(history, strategy)).toMatchObject({ _tag: "UsageLimitError", used: 2 })
  })

  it.each([
    ["messages", Strategy.whenOver(window, Budget.messages(1000)), 0],
    ["tokens", window, 1]
  ])("does not build its layer for each idle turn of a trigger on %s", async (_, strategy, most) => {
    let builds = 0
    const provided = Strategy.provide(strategy, Layer.effectDiscard(Effect.sync(() => builds++)))
    for (let turn = 0; turn < 100; turn++) await prepare(history, provided)
    expect(builds).toBe(most)
  })

  it("keeps building a layer that the trigger needs", async () => {
    const layer = Layer.merge(ContextWindowResolver.layerFixed(500), TestSummarizer.make().layer)
    const provided = Strategy.provide(window, layer)
    await prepare(H.toolLoop(1), provided)
    expect((await prepare(history, provided)).content).toHaveLength(3)
  })
})

it("measures with the trigger's figure, tools included", async () => {
  const tool = Tool.make("big", { description: H.text("Big", 8000), parameters: toolParameters({ n: Schema.Number }) })
  const seen = []
  const strategy = Strategy.make("measuring", (prompt, { meter }) =>
    Effect.map(ContextUsage.of(prompt), ({ usedTokens }) => (seen.push(usedTokens, meter.size(prompt.content)), prompt))
  ).pipe(Strategy.when((_, { usedTokens }) => seen.push(usedTokens) > 0))
  await run(Compaction.prepare(history, strategy, { toolkit: Toolkit.make(tool) }))
  expect(seen).toEqual(Array(3).fill(seen[0]))
  expect(seen[0]).toBeGreaterThan((await run(ContextUsage.of(history))).usedTokens + 2000)
})

it("is told the cause, the focus and the target", async () => {
  const seen = []
  const spy = Strategy.make("spy", (prompt, { cause, focus, target }) =>
    Effect.sync(() => (seen.push([cause, focus, target]), prompt))
  )
  await prepare(history, spy)
  await run(Compaction.compact(history, Strategy.tiered([spy], { target: Budget.tokens(100) }), { focus: "tests" }))
  const turn = Effect.flatMap(wrapped(spy, history), (chat) => Effect.exit(chat.generateText({ prompt: [] })))
  await run(turn, TestModel.make({ window: 500 }).layer)
  expect(seen).toEqual([
    ["trigger", undefined, undefined],
    ["manual", "tests", 100],
    ["trigger", undefined, undefined],
    ["overflow", undefined, 300]
  ])
})

it("writes a summary that is not taken for a request, and is replaced by the next", async () => {
  const strategy = Strategy.make("recap", ({ content }) => {
    const cut = Edit.planCut(content, Edit.newestStep(content))
    return Effect.succeed(Prompt.fromMessages(Edit.applyCut(cut, [Edit.summaryRecord(`${content.length} went.`)])))
  })
  const once = await compact(history, strategy)
  const twice = await compact(H.prompt(once.content, H.step({})), strategy)
  expect(twice.content.map(Edit.kindOf)).toEqual(["summary", undefined, undefined, undefined])
  expect(twice.content.filter(Edit.isRequest)).toEqual([history.content[0]])
})

it.each([undefined, {}, { kept: 4 }])("cuts the newest result, and marks it as cut given %j", async (mark) => {
  const strategy = Strategy.make("cut", ({ content }, context) => {
    const { result } = Edit.pairUp(content).pairs.at(-1)
    const edit = context.shorten(result, () => Edit.withText(result.part, "Cut."), mark)
    expect(Edit.editOf(edit.part)).toBe("cut")
    return Effect.succeed(Prompt.fromMessages(Edit.replaceParts(content, [edit])))
  })
  expect(resultsOf(await compact(history, strategy)).at(-1)).toBe("Cut.")
})

describe("a span that it opens", () => {
  const spanning = (edit) => Strategy.make("own", (prompt) => Effect.withSpan(edit(prompt), "own"))
  const dropping = spanning(({ content }) => Effect.succeed(H.prompt(content[0], content.slice(-2))))

  it.each([
    ["prepare", Compaction.prepare(history, dropping), "caller"],
    [
      "chat",
      Effect.flatMap(wrapped(dropping, history), (chat) => chat.generateText({ prompt: [] })),
      "Chat.generateText"
    ]
  ])("is under the compaction's, through %s", async (_, program, outer) => {
    expect(await spansOf(program)).toMatchObject({ own: "compact_messages", compact_messages: outer })
  })

  it("exports no compaction if nothing changed", async () => {
    expect(Object.keys(await spansOf(Compaction.prepare(history, spanning(Effect.succeed))))).toEqual(["caller", "own"])
  })
})
