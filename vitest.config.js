import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"
import { effect4Modules } from "./scripts/effect4.js"

const local = (path) => fileURLToPath(new URL(path, import.meta.url))

/** A test named `*.v3.test.ts` or `*.v4.test.ts` runs on that major alone, and every other test on both. */
const project = (suffix, settings, major, otherMajor, alias) => ({
  resolve: {
    alias: [
      { find: /^effect-compaction$/, replacement: local("src/index.ts") },
      { find: /^effect-compaction\/(.+)$/, replacement: local("src/$1.ts") },
      { find: "#compat", replacement: local(`src/internal/upstream/${major}.ts`) },
      { find: "#test-compat", replacement: local(`test/support/${major}.ts`) },
      ...alias
    ]
  },
  test: {
    name: major,
    include: [`test/**/*.${suffix}.ts`],
    exclude: [`test/**/*.${otherMajor}.${suffix}.ts`, "**/node_modules/**", "test/clients/**"],
    // Inlined, so that its own imports of `effect` get the alias too.
    server: { deps: { inline: ["@effect/ai-openai-compat"] } },
    ...settings
  }
})

/** The live tests are in files with another suffix, and have a configuration of their own. */
export const projectsOf = (suffix, settings) => [
  project(suffix, settings, "v3", "v4", []),
  project(suffix, settings, "v4", "v3", [
    ...effect4Modules.map(([find, module]) => ({ find, replacement: module.replace("effect", "effect4") })),
    { find: /^effect(\/.+)?$/, replacement: "effect4$1" }
  ])
]

const [v3, v4] = projectsOf("test", { testTimeout: 120_000 })

// To keep `npm test` short, a test that suits both majors runs on Effect 4 alone unless `FULL_SUITE` is set.
if (!process.env.FULL_SUITE) v3.test.include = ["test/**/*.v3.test.ts"]

export default defineConfig({
  test: {
    // Loading Effect afresh for each file would take longer than the tests do.
    isolate: false,
    maxWorkers: 2,
    projects: [v3, v4]
  }
})
