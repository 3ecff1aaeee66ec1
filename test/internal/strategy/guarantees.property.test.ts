import * as KeyValueStore from "@effect/platform/KeyValueStore"
import { Effect, Layer } from "effect"
import { Archive, Compaction, ContextWindowResolver, History } from "effect-compaction"
import { TestHistory as H } from "effect-compaction/testing"
import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import * as Any from "../../support/arbitraries.js"
import { compact, run, sizeOf } from "../../support/kit.js"
import { breachesOf, faultsOf } from "../../support/oracle.js"

/** Set `PROPERTY_SEED` and `PROPERTY_RUNS` to search further. */
const settings = { seed: Number(process.env.PROPERTY_SEED ?? 1), numRuns: Number(process.env.PROPERTY_RUNS ?? 120) }
const check = (...args) => fc.assert(fc.property(...args), settings)

const window = ContextWindowResolver.layerFixed(2000)
const archive = Layer.provide(Archive.layer({ conversation: "test" }), KeyValueStore.layerMemory)
const operations = fc.constantFrom("prepare", "compact")

/** The compacted history, or the error. */
const attempt = (operation, history, plan, layer = Layer.empty) =>
  run(
    Effect.match(Compaction[operation](history, Any.strategyOf(plan)), {
      onFailure: (error) => ({ error }),
      onSuccess: (prompt) => ({ prompt })
    }),
    window,
    layer
  )

const mentions = (plan, name) => JSON.stringify(plan).includes(`"${name}"`)

/** Errors that are an honest answer: a summary that saves nothing, or a request that cannot fit. */
const isHonest = ({ _tag }) => _tag === "ModelApiError" || _tag === "ContextOverflowError"

describe.each([
  ["the basic strategies", Any.compositions(Any.modelFree, Any.modelFree, Any.summarize)],
  ["auto among them", Any.compositions(Any.auto, Any.auto, Any.modelFree, Any.summarize)]
])("any composition of %s", (_, plans) => {
  it("keeps every guarantee, and never makes a history larger", () =>
    check(Any.histories, plans, operations, async (recipe, plan, operation) => {
      const history = Any.historyOf(recipe)
      const { error, prompt } = await attempt(operation, history, plan)
      if (error) return void expect(error).toSatisfy(isHonest)
      expect(breachesOf(history.content, prompt.content, mentions(plan, "auto"))).toEqual([])
      expect(await sizeOf(prompt)).toBeLessThanOrEqual(await sizeOf(history))
    }))

  it("keeps them turn after turn, with an archive", () =>
    check(fc.array(Any.histories, { minLength: 3, maxLength: 3 }), plans, async (recipes, plan) => {
      let history = H.prompt()
      for (const recipe of recipes) {
        history = H.prompt(history.content, Any.historyOf(recipe).content)
        const { error, prompt = history } = await attempt("compact", history, plan, archive)
        if (error) expect(error).toSatisfy(isHonest)
        expect(breachesOf(history.content, prompt.content, mentions(plan, "auto"))).toEqual([])
        history = prompt
      }
    }))
})

describe.each([
  ["a basic strategy that needs no model", Any.modelFree],
  ["auto", Any.auto]
])("%s", (_, plans) => {
  it("changes nothing when run a second time", () =>
    check(Any.histories, plans, async (recipe, plan) => {
      const { error, prompt } = await attempt("compact", Any.historyOf(recipe), plan)
      if (error) return void expect(error._tag).toBe("ContextOverflowError")
      expect(await compact(prompt, Any.strategyOf(plan), window)).toBe(prompt)
    }))
})

describe("a strategy that has seen the conversation before", () => {
  /** A turn takes back some messages, adds a few, and may go on from the history as it was before compaction. */
  const turns = fc.array(fc.record({ back: fc.constantFrom(0, 0, 0, 1, 2, 5), more: fc.nat(7), kept: fc.boolean() }), {
    minLength: 5,
    maxLength: 9
  })

  it.each([
    ["deduplicateFileReads", fc.constant({ name: "deduplicateFileReads" })],
    ["any other", fc.oneof(Any.auto, Any.compositions(Any.modelFree))]
  ])("does what a new one does with a copy: %s", (_, plans) =>
    check(Any.histories, plans, turns, async (recipe, plan, moves) => {
      const [seasoned, coming] = [Any.strategyOf(plan), Any.historyOf(recipe).content.slice()]
      const outcome = (messages, strategy) =>
        run(
          Effect.match(Compaction.prepare(H.prompt(messages), strategy), {
            onFailure: ({ _tag }) => ({ _tag }),
            onSuccess: ({ content }) => ({ content })
          }),
          window
        )
      let messages = []
      for (const { back, kept, more } of moves) {
        messages = [...messages.slice(0, Math.max(0, messages.length - back)), ...coming.splice(0, more)]
        const result = await outcome(messages, seasoned)
        expect(result).toEqual(await outcome(structuredClone(messages), Any.strategyOf(plan)))
        if (kept) messages = result.content ?? messages
      }
    })
  )
})

describe("a misbehaving custom strategy", () => {
  it.each([
    ["alone", Any.mischief],
    ["among others", Any.compositions(Any.mischief, Any.modelFree, Any.summarize)]
  ])("is mended or named, %s", async (_, plans) => {
    const outcomes = new Set()
    await check(Any.histories, plans, async (recipe, plan) => {
      const history = Any.historyOf(recipe)
      const { error, prompt } = await attempt("compact", history, plan)
      outcomes.add(error?._tag ?? (prompt === history ? "unchanged" : "changed"))
      if (!error) expect(breachesOf(history.content, prompt.content)).toEqual([])
      else if (!isHonest(error)) expect(error).toMatchObject({ _tag: "GuaranteeError", strategy: "mischief" })
    })
    expect([...outcomes]).toEqual(expect.arrayContaining(["GuaranteeError", "unchanged", "changed"]))
  })
})

describe("any history", () => {
  it("has as many violations as an independent check finds", () =>
    check(Any.histories, async (recipe) => {
      const history = Any.historyOf(recipe)
      expect(History.validate(history)).toHaveLength(faultsOf(history.content).length)
    }))

  it("is valid once repaired, and then needs no repair", () =>
    check(Any.histories, async (recipe) => {
      const repaired = History.repair(Any.historyOf(recipe))
      expect(faultsOf(repaired.content)).toEqual([])
      expect(History.repair(repaired)).toBe(repaired)
    }))
})
