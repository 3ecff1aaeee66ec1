import { Effect, Layer } from "effect"
import { Budget, Compaction, History, Pin, Strategy } from "effect-compaction"
import { TestHistory as H, TestSummarizer } from "effect-compaction/testing"
import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import { memoryArchive } from "../support/entries.js"
import { run, textOf, turns } from "../support/wrappers.js"

const [few, some] = [Budget.messages(3), Budget.tokens(400)]
const window = Strategy.slidingWindow({ keep: few })
const keptTurns = Strategy.summarize({ keep: Budget.messages(6), keepUserMessages: true, keepUserMessagesMaxChars: 40 })

const BUILT_INS = {
  slidingWindow: window,
  "slidingWindow with fit and receipts": Strategy.slidingWindow({ fit: some, receipts: true }),
  "slidingWindow without the opening request": Strategy.slidingWindow({ keep: some, preserveFirstUserMessage: false }),
  summarize: Strategy.summarize({ keep: few }),
  "summarize with kept turns": keptTurns,
  "kept turns, then a window": Strategy.sequence([keptTurns, window]),
  "a window, then kept turns": Strategy.sequence([Strategy.slidingWindow({ keep: Budget.messages(9) }), keptTurns]),
  tiered: Strategy.tiered([Strategy.clearToolResults({ keepPairs: 0 }), keptTurns, window], { target: some }),
  distill: Strategy.distill({ target: some }),
  withDigest: window.pipe(Strategy.withDigest()),
  withSummary: window.pipe(Strategy.withSummary()),
  withNote: window.pipe(Strategy.withNote(Effect.succeed("The plan."))),
  offload: Strategy.offload({ over: Budget.tokens(90) }),
  clampOversized: Strategy.clampOversized({ maxPartChars: 200, keepHeadChars: 40, keepTailChars: 40 }),
  deduplicateFileReads: Strategy.deduplicateFileReads({ fileKey: () => "one file" }),
  truncateNewest: Strategy.truncateNewest({ max: Budget.tokens(100) })
}

const exchanges = fc.array(
  fc.record({
    steps: fc.nat(3),
    replyChars: fc.constantFrom(12, 150, 600),
    ending: fc.constantFrom("reply", "reply", "reply", "interrupted", "pin", "system"),
    compactAfter: fc.nat(12)
  }),
  { minLength: 3, maxLength: 10 }
)

/** Exchange `n` in the pieces between which a compaction may fall. Each of its messages names it. */
const piecesOf = ({ ending, replyChars, steps }, n) => [
  [H.user(H.text(`Ask#${n}.`, 120))],
  ...Array.from({ length: ending === "interrupted" ? steps + 1 : steps }, () =>
    H.step({ params: { about: `Reply#${n}.` }, result: H.text("Output.", 400) })
  ),
  ...(ending === "interrupted" ? [] : [[H.assistant(H.text(`Reply#${n}.`, replyChars))]]),
  ...(ending === "pin" ? [[Pin.message("Be careful.")]] : ending === "system" ? [[H.system("It is late.")]] : [])
]

/** Reads as a model would, by text and role alone: each reply must be to the one question that is open. */
const expectRepliesInPlace = ({ content }) => {
  let open = []
  let answering
  for (const message of content) {
    if (message.role === "user") {
      for (const { text } of message.content) {
        if (text.startsWith("Ask#")) open.push(text.match(/\d+/)[0])
        else if (text.trimStart().startsWith("[Past message")) {
          const asked = open.pop()
          expect(text.match(/Reply#(\d+)/)?.[1] ?? asked).toBe(asked ?? "a question")
        }
      }
    } else if (message.role === "assistant") {
      const about = JSON.stringify(message.content).match(/Reply#(\d+)/)?.[1]
      // A request may gain an assistant message that only keeps the roles in turn.
      if (about === undefined) continue
      if (open.length > 0) [answering, open] = [open, []]
      expect(answering).toEqual([about])
    }
  }
  expect(open.length).toBeLessThanOrEqual(1)
}

describe("a reply follows its own question", () => {
  it.each(Object.entries(BUILT_INS))("under %s", (name, strategy) =>
    fc.assert(
      fc.property(exchanges, (all) =>
        run(
          Effect.gen(function* () {
            let prompt = H.prompt()
            for (const [n, exchange] of all.entries()) {
              for (const [at, piece] of piecesOf(exchange, n).entries()) {
                prompt = H.prompt(prompt.content, piece)
                if (at !== exchange.compactAfter % 4) continue
                prompt = yield* Compaction.compact(prompt, Strategy.orElse(strategy, Strategy.none))
                expectRepliesInPlace(prompt)
                expectRepliesInPlace(History.toRequest(prompt))
              }
            }
          }),
          TestSummarizer.make().layer,
          // `offload` acts only where an id can be read.
          name === "offload" ? memoryArchive() : Layer.empty
        )
      ),
      { seed: 15, numRuns: 20 }
    )
  )
})

describe("a request that stays when its reply goes", () => {
  const keep = Budget.messages(2)
  const kept = async (history, strategy = Strategy.slidingWindow({ keep })) =>
    run(Compaction.compact(history, strategy), TestSummarizer.make().layer)
  const order = H.user("Restart the workers")

  it.each([
    ["a short reply is quoted", [H.assistant('Done.\n"All" up')], 'already answered: "Done.\\n\\"All\\" up"'],
    ["the reply that counts is the last", [H.step({ result: "ok" }), H.assistant("No")].flat(), 'answered: "No"'],
    ["a long reply is not quoted in part", [H.assistant(H.text("Done.", 201))], "answered. The reply was removed.]"],
    ["unfinished work is not called answered", H.step({ result: "ok" }), "[Past message. What followed was removed.]"]
  ])("says that it is past: %s", async (_, reply, note) => {
    const [first] = (await kept(H.prompt(order, reply, turns(3)))).content
    expect(first.content).toEqual([order.content[0], expect.objectContaining({ text: expect.stringContaining(note) })])
  })

  it("is left alone while its own turn goes on", async () => {
    const history = H.toolLoop(9)
    expect((await kept(history)).content[0]).toBe(history.content[0])
  })

  it("says so once, through storage and later cuts", async () => {
    const first = await kept(H.prompt(order, H.assistant("Done"), turns(3)))
    const stored = History.decode(JSON.parse(JSON.stringify(History.encode(first))))
    expect(textOf((await kept(H.prompt(stored.content, turns(3)))).content[0])).toBe(textOf(first.content[0]))
  })

  it("is read by the summariser as the user wrote it", async () => {
    const summarizer = TestSummarizer.make()
    const first = await kept(H.prompt(order, H.assistant("Done"), turns(3)))
    await run(Compaction.compact(H.prompt(first.content, turns(3)), Strategy.summarize({ keep })), summarizer.layer)
    expect(summarizer.requests[0].prompt).toContain("<user>\nRestart the workers\n</user>")
  })
})
