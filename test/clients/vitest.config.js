import { defineConfig } from "vitest/config"
import root from "../../vitest.config.js"

const projects = root.test.projects.map(({ resolve, test }) => ({
  resolve,
  test: {
    ...test,
    // The clients make much short-lived garbage.
    execArgv: ["--max-semi-space-size=128"],
    include: ["*.test.ts"],
    exclude: [test.name === "v3" ? "*.v4.test.ts" : "*.v3.test.ts"],
    server: { deps: { inline: [...test.server.deps.inline, "@effect/ai-openrouter4"] } }
  }
}))

export default defineConfig({ test: { ...root.test, projects } })
