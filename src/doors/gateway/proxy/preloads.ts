// Node's `fetch`, and Python's aiohttp and urllib3, ignore HTTPS_PROXY. So both languages are made to load a few lines
// that point a connection to a model host at the proxy.
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { packageFile } from "../../../host/package-files.js";
import { readSettings } from "./settings.js";

/** Any version of Python may run this. Some clients keep only the address of a lookup, so `connect` changes the port. */
const SITECUSTOMIZE = `# Written by killcord for one run. It points connections to model hosts at the run's proxy.
import os, sys


def redirect(proxy_port, pattern):
    import re, socket

    getaddrinfo, connect, placeholder = socket.getaddrinfo, socket.socket.connect, "127.75.67.1"

    def is_model_host(host, port):
        name = (host.decode("latin1") if isinstance(host, bytes) else str(host)).lower().rstrip(".")
        return re.match(pattern, ("[%s]:%s" if ":" in name else "%s:%s") % (name, port))

    def look_up(host, port, *args, **kwargs):
        # An address needs no placeholder, and a relay on this machine looks its own up to listen on it.
        is_name = re.search(r"\\.[a-z]", str(host).lower())
        family = args[0] if args else kwargs.get("family")
        if not is_name or family == socket.AF_INET6 or not is_model_host(host, port):
            return getaddrinfo(host, port, *args, **kwargs)
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (placeholder, int(port)))]

    def connect_to(self, address):
        if self.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple) and len(address) > 1:
            if address[0] == placeholder or is_model_host(*address[:2]):
                address = ("127.0.0.1" if self.family == socket.AF_INET else "::ffff:127.0.0.1", proxy_port)
        return connect(self, address)

    socket.socket.connect = connect_to
    socket.getaddrinfo = look_up


here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
try:
    redirect(int(os.environ["KILLCORD_PROXY_PORT"]), os.environ["KILLCORD_PROXY_HOSTS"])
except Exception:
    pass

# The sitecustomize that this one hides still runs.
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    pass
finally:
    sys.modules.setdefault("sitecustomize", this)
`;

function pythonVariables(folder: string, { PYTHONPATH }: NodeJS.ProcessEnv): Record<string, string> {
  // On Windows, asyncio connects without calling `connect`.
  if (process.platform === "win32" || folder.includes(delimiter)) return {};
  // Such a default applies only while the variable is unset.
  if (PYTHONPATH === undefined && /\bPYTHONPATH\s*\?=/.test(readSettings("Makefile"))) return {};
  writeFileSync(join(folder, "sitecustomize.py"), SITECUSTOMIZE);
  return { PYTHONPATH: PYTHONPATH ? folder + delimiter + PYTHONPATH : folder };
}

/** Writes what is needed into `folder`. The user's own values are kept. */
export function preloadVariables(folder: string, env: NodeJS.ProcessEnv): Record<string, string> {
  const own = env.NODE_OPTIONS ?? "";
  const preload = `--require ${JSON.stringify(packageFile("dist/doors/gateway/proxy/preload.cjs"))}`;
  return { NODE_OPTIONS: own.includes(preload) ? own : `${preload} ${own}`.trim(), ...pythonVariables(folder, env) };
}
