import { Denied } from "killcord";
import { cordFor } from "./cord.js";

export default async function play(job) {
  const cord = await cordFor(job);
  await cord.run({ thread: job.thread }, async (run) => {
    const make = ({ name, args }) =>
      run.tool(name, args, () => job.perform(args)).catch((error) => error instanceof Denied || Promise.reject(error));
    for (let calls = await job.next(); calls.length > 0; calls = await job.next()) await Promise.all(calls.map(make));
  });
}
