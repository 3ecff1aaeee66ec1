// Proves the folder order: of all imports between the folders of src, the linter refuses exactly those against it.
import assert from "node:assert/strict"
import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { attempt, root, scratch } from "./tools.js"

const order = "compat base history providers measure report archive summary strategies runtime native evals cli".split(
  " "
)

const folders = readdirSync(join(root, "src"), { withFileTypes: true }).filter((entry) => entry.isDirectory())
assert.deepEqual(
  folders.map(({ name }) => name).sort(),
  order.toSorted(),
  "Every folder of src needs a place in the order"
)

const project = scratch()
cpSync(join(root, ".oxlintrc.json"), join(project, ".oxlintrc.json"))

const forbidden = []
for (const [rank, from] of order.entries()) {
  for (const [folder, up] of [
    [`src/${from}`, ".."],
    [`src/${from}/nested`, "../.."]
  ]) {
    mkdirSync(join(project, folder), { recursive: true })
    for (const [otherRank, to] of [...order, "index"].entries()) {
      const file = `${folder}/to-${to}.ts`
      const target = to === "index" ? "index.js" : `${to}/module.js`
      writeFileSync(join(project, file), `import { value } from "${up}/${target}"\nexport const copy = value\n`)
      if (otherRank > rank) forbidden.push(file)
    }
  }
}

const { stdout } = attempt(project, join(root, "node_modules/.bin/oxlint"), "--format", "json")
const refused = JSON.parse(stdout).diagnostics.filter(({ code }) => code.includes("no-restricted-imports"))
assert.deepEqual(refused.map(({ filename }) => filename).sort(), forbidden.sort())
console.log(`The linter refuses all ${forbidden.length} imports against the folder order, and no others`)
