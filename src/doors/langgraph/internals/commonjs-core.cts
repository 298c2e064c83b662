// The CommonJS build of @langchain/core. A bundler follows these names, and so gives the copy that is in the bundle.
export = (): object[] => [
  require("@langchain/core/tools"),
  require("@langchain/core/runnables"),
  require("@langchain/core/messages"),
  require("@langchain/core/outputs"),
  require("@langchain/core/retrievers"),
  require("@langchain/core/language_models/chat_models"),
  require("@langchain/core/language_models/llms"),
];
