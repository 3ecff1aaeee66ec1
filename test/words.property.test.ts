/** The fast readers of words and names, against the plain definitions that they stand for. */
import { Effect } from "effect"
import fc from "fast-check"
import MiniSearch from "minisearch"
import { expect, it } from "vitest"
import { WordIndex } from "../src/archive/WordIndex.js"
import { tokenize, wordReader } from "../src/archive/words.js"
import { forEachName } from "../src/summary/names.js"

const pieces = [
  ..."aZ7_.@-/ \n é\u0301İ—漢字か🦊𝐀",
  "error",
  "Error",
  "ERROR",
  "file",
  " file ",
  "404",
  "12345",
  "x".repeat(58)
]
const text = fc.array(fc.constantFrom(...pieces), { maxLength: 40, size: "max" }).map((all) => all.join(""))

it("reads the words that tokenize finds", () => {
  const read = wordReader((word) => ({ word }))
  const isAlike = (sample: string) => {
    const words: Array<string> = []
    read(sample, ({ word }) => words.push(word))
    expect(words).toEqual(tokenize(sample))
  }
  fc.assert(fc.property(text, isAlike), { seed: 1, numRuns: 2000 })
  // More words than the reader remembers, so that some share a slot.
  isAlike(Array.from({ length: 40_000 }, (_, at) => `w${at}`).join(" "))
})

it("ranks texts as MiniSearch does", () =>
  fc.assert(
    fc.property(fc.array(text, { maxLength: 20 }), text, (texts, query) => {
      const [ours, theirs] = [new WordIndex(), new MiniSearch({ fields: ["text"], tokenize })]
      for (const each of texts) ours.add(each)
      theirs.addAll(texts.map((each, id) => ({ id, text: each })))
      expect(Effect.runSync(ours.search(query)).map(({ at, words }) => [at, words])).toEqual(
        theirs.search(query).map(({ id, queryTerms }) => [id, queryTerms])
      )
    }),
    { seed: 2, numRuns: 500 }
  ))

it("finds the tokens that are distinct and not short numbers", () => {
  const isName = (token: string) =>
    /[\d_]|[a-z][A-Z]|\w\.[A-Za-z]|[A-Z]{2}[a-z]/.test(token) && /[A-Za-z]|^\d+$/.test(token)
  const short = fc.stringMatching(/^[abAB1_.@ -]{0,30}$/)
  fc.assert(
    fc.property(
      fc.oneof(
        text,
        short,
        short.map((sample) => sample.repeat(20))
      ),
      (sample) => {
        const names: Array<string> = []
        forEachName(sample, (name) => names.push(name))
        expect(names).toEqual((sample.match(/\w[\w.@-]{3,118}\w/g) ?? []).filter(isName))
      }
    ),
    { seed: 3, numRuns: 5000 }
  )
})
