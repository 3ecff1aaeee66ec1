import { Effect } from "effect"
import { Tokenizer } from "effect-compaction"
import * as Exact from "effect-compaction/tiktoken"
import * as fc from "fast-check"
import { Tiktoken } from "js-tiktoken/lite"
import cl100k from "js-tiktoken/ranks/cl100k_base"
import o200k from "js-tiktoken/ranks/o200k_base"
import p50k from "js-tiktoken/ranks/p50k_base"
import { createHash } from "node:crypto"
import { readFileSync } from "node:fs"
import { describe, expect, it } from "vitest"

const counterOf = (layer: typeof Exact.layer): ((text: string) => number) =>
  Effect.runSync(Effect.provide(Tokenizer.Tokenizer, layer)).count

const noise = (outputLength: number): Buffer => createHash("shake256", { outputLength }).update("seed").digest()

const fragments = [
  ...[" ", "   ", "\n", "\r\n", "\t", "\u00a0", "'s", "'LL", "7", "2048", ".", '":"', "//", "===="],
  ...["a", "the", "Token", "HTTP", "naïve", "e\u0301", "привет", "压缩", "요약", "สรุป", "👩‍💻", "\ud83d", "\0"]
]

/** One of each class that o200k_base's pattern tells apart, and each letter that contractions treat in its own way. */
const classes = [..."\n \t1SRELAsrela压\u0301'/."]

const characters = [
  ...classes,
  ..."\r\v\u0085\u00a0\u2028\u3000\ufeff\0tTdDmMvVſǅʰЯя²٣’𝐀𝐚𝟏𠀀😀\u{e0100}",
  ...["\ud83d", "\udc00", "'s", "'re", "'Ve", "'lL", "\r\n"]
]

/** Each text draws on only a few characters, so that it has runs of them and meets their rarer orders. */
const tricky = (minLength: number, maxLength: number): fc.Arbitrary<string> =>
  fc
    .shuffledSubarray(characters, { minLength: 2, maxLength: 8 })
    .chain((few) => fc.array(fc.constantFrom(...few), { minLength, maxLength, size: "max" }))
    .map((parts) => parts.join(""))

describe.each([
  ["o200k_base", o200k, counterOf(Exact.layer)],
  ["cl100k_base", cl100k, counterOf(Exact.layerRanks(cl100k))],
  ["p50k_base", p50k, counterOf(Exact.layerRanks(p50k))]
])("the exact tokenizer on %s", (_, ranks, count) => {
  const reference = new Tiktoken(ranks)
  const expectSame = (text: string): void => {
    expect(count(text)).toBe(reference.encode(text, [], []).length)
  }

  it("agrees with js-tiktoken on source code and base64", () => {
    expectSame(readFileSync(new URL(import.meta.url), "utf8"))
    expectSame(noise(3000).toString("base64"))
  })

  it("agrees with js-tiktoken on any mix of scripts, marks and whitespace", async () => {
    const fragment = fc.oneof(fc.constantFrom(...fragments), fc.string(), fc.string({ unit: "binary" }))
    await fc.assert(
      fc.property(fc.array(fragment, { maxLength: 40 }), (parts) => expectSame(parts.join(""))),
      { numRuns: 300, seed: 1 }
    )
  })

  it("agrees with js-tiktoken on contractions, changes of case, runs of whitespace and lone surrogates", async () => {
    await fc.assert(fc.property(tricky(0, 30), expectSame), { numRuns: 2000, seed: 1 })
  })

  it("agrees with js-tiktoken on unbroken runs of a few hundred characters", () => {
    for (const unit of [" ", "a", "-", "\n", "压缩"]) expectSame(unit.repeat(211))
  })

  it("agrees with js-tiktoken on an indent just short of being cut", () => expectSame(`${" ".repeat(1023)}x`))

  it("treats a special token as plain text", () => {
    expectSame("before <|endoftext|> after")
    expect(count("<|endoftext|>")).toBeGreaterThan(1)
  })

  it("counts nothing for no text", () => expect(count("")).toBe(0))
})

it("counts the same after it has met more words than it can remember", () => {
  // Each is a space and a character outside the basic plane, so no two are alike.
  const words = Array.from({ length: 70_000 }, (_, index) => ` ${String.fromCodePoint(0x20000 + index)}`)
  const sample = words.slice(0, 100).join("")
  const before = Exact.count(sample)
  expect(Exact.count(words.join(""))).toBeGreaterThan(words.length)
  expect(Exact.count(sample)).toBe(before)
})

describe("the exact tokenizer's layer", () => {
  it("reads a vocabulary once, however often it is built", async () => {
    const layer = Exact.layerRanks(p50k)
    const build = (): Promise<Tokenizer.Service> => Effect.runPromise(Effect.provide(Tokenizer.Tokenizer, layer))
    const [first, second] = await Promise.all([build(), build()])
    expect(first.count).toBe(second.count)
    expect(first.count("How long is this?")).toBe(5)
  })
})

// A quadratic merge would take hours on each of these.
describe("the exact tokenizer on a huge unbroken run", () => {
  const { count } = Exact

  it.each([
    ["spaces", " ", 1_000_000, 128],
    ["letters", "a", 1_000_000, 8],
    ["newlines", "\n", 1_500_000, 16],
    ["Han characters", "龘", 300_000, 0.5]
  ])("counts %s", (_, unit, length, perToken) => {
    expect(count(unit.repeat(length)) / (length / perToken)).toBeCloseTo(1, 2)
  })

  it("counts mixed whitespace as it does the same text in short lengths", () => {
    const text = Array.from(noise(100_000), (byte) => " \t\r\n"[byte % 4]).join("")
    expect(count(text) / (count(text.slice(0, 500)) * 200)).toBeCloseTo(1, 1)
  })
})
