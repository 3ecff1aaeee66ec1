export * from "./native/OpenAiCompaction.js"
export * as OpenAiCompaction from "./native/OpenAiCompaction.js"
