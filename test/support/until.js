export { until } from "../../dist/doors/adapter/contract/until.js";
