import { Effect } from "effect"
import { Tokenizer } from "effect-compaction"
import * as Exact from "effect-compaction/tiktoken"
import fc from "fast-check"
import { Tiktoken } from "js-tiktoken/lite"
import cl100k from "js-tiktoken/ranks/cl100k_base"
import o200k from "js-tiktoken/ranks/o200k_base"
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

describe.each([
  ["o200k_base", o200k, counterOf(Exact.layer)],
  ["cl100k_base", cl100k, counterOf(Exact.layerRanks(cl100k))]
])("the exact tokenizer on %s", (_, ranks, count) => {
  const reference = new Tiktoken(ranks)
  const expectSame = (text: string): void => {
    expect(count(text)).toBe(reference.encode(text, [], []).length)
  }

  it("agrees with js-tiktoken on source code and base64", () => {
    expectSame(readFileSync(new URL(import.meta.url), "utf8"))
    expectSame(noise(3000).toString("base64"))
  })

  it("agrees with js-tiktoken on any mix of scripts, marks and whitespace", () => {
    const fragment = fc.oneof(fc.constantFrom(...fragments), fc.string(), fc.fullUnicodeString())
    fc.assert(
      fc.property(fc.array(fragment, { maxLength: 40 }), (parts) => expectSame(parts.join(""))),
      { numRuns: 300 }
    )
  })

  it("agrees with js-tiktoken on unbroken runs of a few hundred characters", () => {
    for (const unit of [" ", "a", "-", "\n", "压缩"]) expectSame(unit.repeat(211))
  })

  it("treats a special token as plain text", () => {
    expectSame("before <|endoftext|> after")
    expect(count("<|endoftext|>")).toBeGreaterThan(1)
  })

  it("counts nothing for no text", () => expect(count("")).toBe(0))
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
    const text = Array.from(noise(500_000), (byte) => " \t\r\n"[byte % 4]).join("")
    expect(count(text) / (count(text.slice(0, 5000)) * 100)).toBeCloseTo(1, 1)
  })
})
