// Checks the packed tarball: its manifest, its imports, its public types, and what a bundle of it holds.
import { mkdirSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import { build } from "esbuild"
import { specifiersOf } from "../effect4.js"
import { entriesFor, expectNone, manifest, pack, root, run, scratch } from "./tools.js"

const MAX_BUDGET_BYTES = 3000

const tarball = pack()
run(root, "npx", "publint", "run", tarball, "--strict")
run(root, "npx", "attw", tarball, "--profile", "esm-only", "--no-definitely-typed")

const project = scratch()
const installed = join(project, "node_modules", manifest.name)
mkdirSync(installed, { recursive: true })
run(installed, "tar", "-xzf", tarball, "--strip-components=1")

const wrongImports = {
  3: /^(#|effect4|effect-compaction\/v4|effect\/(ai|http|persistence|workflow)\b)/,
  4: /^(#|effect4|effect-compaction(?!\/v4)|@effect\/(ai|experimental|platform|workflow)(\/|$))/
}

/** `Data.TaggedError` puts `A extends Record<string, any>` in each error's base class, where it only bounds `A`. */
const hasAny = (declarations) =>
  /\bany\b/.test(declarations.replace(/\/\*[^]*?\*\/|<A extends Record<string, any>/g, ""))

const problemsIn = (major, file) => {
  const code = readFileSync(file, "utf8")
  const wrong = specifiersOf(code).filter((specifier) => wrongImports[major].test(specifier))
  const loose = file.endsWith(".d.ts") && hasAny(code)
  return [...wrong.map((specifier) => `${file} imports ${specifier}`), ...(loose ? [`${file} has an any`] : [])]
}

for (const major of [3, 4]) {
  const folder = join(installed, `dist/v${major}`)
  const files = readdirSync(folder, { recursive: true }).filter((file) => /\.(js|ts)$/.test(file))
  expectNone(files.flatMap((file) => problemsIn(major, join(folder, file))))
}

/** Bundling for a browser fails on any import of a Node built-in. */
const bundle = async (major, contents, external = []) => {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: project },
    absWorkingDir: root,
    nodePaths: [join(root, "node_modules")],
    alias: major === 4 ? { effect: "effect4" } : {},
    external,
    platform: "browser",
    format: "esm",
    bundle: true,
    minify: true,
    write: false
  })
  return outputFiles[0].contents
}

const report = (name, bytes) => {
  const kB = ({ length }) => `${(length / 1000).toFixed(1)} kB`
  console.log(`${name.padEnd(44)}${kB(bytes).padStart(10)}${kB(gzipSync(bytes)).padStart(11)} gzipped`)
}

for (const major of [3, 4]) {
  const entries = entriesFor(major)
  for (const entry of entries) report(entry, await bundle(major, `export * from "${entry}"`))
  const onlyBudget = `export { Budget } from "${entries[0]}"`
  report("  only Budget", await bundle(major, onlyBudget))
  const own = await bundle(major, onlyBudget, ["effect", "effect4"])
  report("  only Budget, apart from Effect", own)
  expectNone(own.length > MAX_BUDGET_BYTES ? [`Budget alone takes over ${MAX_BUDGET_BYTES} bytes`] : [])
}
console.log(`The tarball takes ${Math.round(readFileSync(tarball).length / 1000)} kB`)
