import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"
import root from "../../vitest.config.js"

/** The root suite runs these through Effect 3's Anthropic and OpenAI clients. Here they go through Effect 4's. */
const ON_BOTH_CLIENTS = [
  "../native/*.v3.test.ts",
  "../internal/providers/*.v3.test.ts",
  "../internal/summary/summary-clients.v3.test.ts"
]

const clients4 = fileURLToPath(new URL("node_modules/@effect/ai-$1", import.meta.url))
const toClients4 = [
  { find: /^@effect\/ai-(anthropic|openai)$/, replacement: `${clients4}4/dist/index.js` },
  { find: /^@effect\/ai-(anthropic|openai)\/(.+)$/, replacement: `${clients4}4/dist/$2.js` }
]

const projects = root.test.projects.map(({ resolve, test }) => ({
  resolve: { alias: [...(test.name === "v4" ? toClients4 : []), ...resolve.alias] },
  test: {
    ...test,
    // The clients make much short-lived garbage.
    execArgv: ["--max-semi-space-size=128"],
    include: [`*.${test.name}.test.ts`, ...(test.name === "v4" ? ON_BOTH_CLIENTS : [])],
    exclude: [],
    server: { deps: { inline: [...test.server.deps.inline, /@effect\/ai-\w+4\//] } }
  }
}))

export default defineConfig({ test: { ...root.test, projects } })
