import * as fc from "fast-check"
import { expect, it } from "vitest"
import { forEachName } from "../../src/strategies/auto/lostNames.js"

const names = ["user_id", "parseConfig", "index.ts", "HTTPServer", "12345", "ada@example.org", "v2-beta"]
const others = ["ordinary", "Capital", "ERROR", "well-known", "404", "3.14159", "2024-01-02", "a_b", "漢字"]

it("finds the names among ordinary words and short numbers, whatever sets them apart", async () => {
  const words = fc.array(fc.constantFrom(...names, ...others), { maxLength: 20 })
  await fc.assert(
    fc.property(words, fc.constantFrom(" ", "\n", "/", ". ", '","', " -"), (all, separator) => {
      const found: Array<string> = []
      forEachName(all.join(separator), (name) => found.push(name))
      expect(found).toEqual(all.filter((word) => names.includes(word)))
    }),
    { seed: 3, numRuns: 500 }
  )
})
