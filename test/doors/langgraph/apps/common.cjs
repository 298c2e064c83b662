const live = process.env.OPENAI_BASE_URL && new (require("@langchain/openai").ChatOpenAI)({ model: "gpt-4o" });
const { agent, main } = require("./shop.cjs")(
  {
    ...require("@langchain/core/language_models/chat_models"),
    ...require("@langchain/core/messages"),
    ...require("@langchain/core/tools"),
    ...require("@langchain/langgraph/prebuilt"),
    ...require("@langchain/langgraph-checkpoint-sqlite"),
    ...require("killcord/langgraph"),
    langgraph: require("@langchain/langgraph"),
  },
  live,
);

module.exports = { agent };
if (process.env.TURNS) main(process.env.TURNS);
