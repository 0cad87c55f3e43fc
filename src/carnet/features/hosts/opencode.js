// Written by `carnet connect opencode`. It passes opencode's events to `carnet hook`, and decides nothing.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";

const PROGRAM = "carnet";
const RECORDED = ["bash", "write", "edit", "apply_patch"];

export const Carnet = async ({ client, directory }) => {
  const callers = new Map();
  const briefings = new Map();
  const uses = new Map(); // Some providers use a call's id again, so each use gets its own.
  let latest;

  // A subagent has a session of its own, and belongs to the chat of the one that started it.
  const caller = async (id) => {
    if (!callers.has(id)) {
      const { data } = await client.session.get({ path: { id } }).catch(() => ({}));
      const parent = data?.parentID && (await caller(data.parentID));
      callers.set(id, parent ? { ...parent, agent_id: id, agent_type: data.agent } : { session_id: id });
    }
    return callers.get(id);
  };

  // Gives what Carnet has to tell the agent. A Carnet that is broken or gone tells nothing.
  const send = async (name, session, fields) => {
    const event = { hook_event_name: name, cwd: directory, ...(await caller(session)), ...fields };
    latest = event.session_id;
    const answer = new Promise((resolve) => {
      const hook = execFile(PROGRAM, ["hook", "opencode"], { timeout: 10_000 }, (_, output) => resolve(output));
      hook.stdin.on("error", () => {}).end(JSON.stringify(event));
    });
    return answer.then((output) => JSON.parse(output).hookSpecificOutput?.additionalContext).catch(() => {});
  };

  return {
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!sessionID || (await caller(sessionID)).agent_id) return;
      if (!briefings.has(sessionID)) briefings.set(sessionID, send("SessionStart", sessionID));
      const briefing = await briefings.get(sessionID);
      if (briefing) system.push(briefing);
    },
    event: async ({ event }) => {
      if (event.type === "session.compacted") briefings.delete(event.properties.sessionID);
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.CARNET_OPENCODE_SESSION = (await caller(sessionID)).session_id;
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      if (RECORDED.includes(tool)) {
        const use = { tool_name: tool, tool_input: args, tool_use_id: randomUUID() };
        uses.set(sessionID + callID, use);
        await send("PreToolUse", sessionID, use);
      } else if (tool.startsWith("carnet_") && (await caller(sessionID)).session_id !== latest) {
        await send("PreToolUse", sessionID, { tool_name: tool }); // One server serves every session.
      }
    },
    "tool.execute.after": async ({ sessionID, callID }, result) => {
      const use = uses.get(sessionID + callID);
      if (!uses.delete(sessionID + callID) || !result) return;
      const response = { output: result.output, exit: result.metadata?.exit };
      const notice = await send("PostToolUse", sessionID, { ...use, tool_response: response });
      if (notice) result.output += `\n\n${notice}`;
    },
  };
};
