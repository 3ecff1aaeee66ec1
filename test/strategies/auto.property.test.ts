import { Effect } from "effect"
import { Budget, Compaction, ContextUsage, History, Strategy } from "effect-compaction"
import { TestHistory as H, TestSummarizer } from "effect-compaction/testing"
import * as fc from "fast-check"
import { expect, it } from "vitest"
import { noteOf, runBare, sourceOf } from "../support/coding.js"
import { message, textPart } from "../support/kit.js"

const exchanges = fc.array(
  fc.record({
    askChars: fc.constantFrom(20, 20, 300, 2500),
    writes: fc.array(fc.nat(25), { maxLength: 3 }),
    replyChars: fc.constantFrom(12, 150, 1500)
  }),
  { minLength: 20, maxLength: 60 }
)

/** Exchange `n` in the pieces before which a request is made. Each of its messages names it. */
const piecesOf = ({ askChars, replyChars, writes }, n) => {
  const steps = writes.map((lines, step) => {
    const [call, result] = H.step({
      id: `call_${n}_${step}`,
      params: { path: `f${n}.ts`, content: sourceOf(n, lines) },
      result: sourceOf(n + 100, 2 * lines)
    })
    return [message("assistant", textPart(`Reply#${n}. Step ${step}.`), ...call.content), result]
  })
  return [[H.user(H.text(`Ask#${n}.`, askChars))], ...steps, [H.assistant(H.text(`Reply#${n}.`, replyChars))]]
}

/** In the log, whatever the assistant says follows its own question, and no question lacks its reply. */
const expectLogInOrder = (log = "") => {
  let [asked, isAnswered] = [-1, true]
  for (const [, speaker, n] of log.matchAll(/^(User|Assistant|Assistant, working): > \w+#(\d+)/gm)) {
    if (speaker === "User") expect([Number(n) > asked, isAnswered]).toEqual([true, true])
    else expect(Number(n)).toBe(asked)
    ;[asked, isAnswered] = [Number(n), speaker === "Assistant"]
  }
}

it("keeps the agent's own messages whole or not at all, each reply after its question, and the budget", () =>
  fc.assert(
    fc.property(exchanges, fc.constantFrom(3000, 6000, 12_000), fc.boolean(), (all, budget, summarize) =>
      runBare(
        Effect.gen(function* () {
          const strategy = Strategy.auto({ budget: Budget.tokens(budget), summarize })
          const pieces = all.flatMap(piecesOf)
          const written = new Set(pieces.flat().map(({ content }) => content))
          let history = H.prompt()
          for (const piece of pieces) {
            const before = H.prompt(history.content, piece)
            if (piece.at(-1).role === "assistant") history = before
            else history = yield* Compaction.prepare(before, strategy)
            if (history === before) continue

            const live = history.content.filter(({ options }) => options["effect-compaction"]?.kind === undefined)
            expect(live.filter(({ content, role }) => role !== "tool" && !written.has(content))).toEqual([])
            let question
            for (const { content, role } of live) {
              if (role === "user") question = content[0].text.match(/\d+/)[0]
              else if (role === "assistant" && content.length === 1)
                expect(content[0].text.match(/\d+/)[0]).toBe(question)
            }
            expectLogInOrder(noteOf(history, "digest"))
            expect(History.validate(history)).toEqual([])
            expect((yield* ContextUsage.of(history)).usedTokens).toBeLessThanOrEqual(budget)
          }
        }),
        TestSummarizer.make().layer
      )
    ),
    {
      seed: Number(process.env.PROPERTY_SEED ?? 1),
      numRuns: Number(process.env.PROPERTY_RUNS ?? 12),
      endOnFailure: true
    }
  ))
