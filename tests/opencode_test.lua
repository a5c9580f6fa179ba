-- Against the real opencode, where it is on PATH. Its model is the scripted one, and all its other traffic is off.
local suite = require("support.suite")
local test_with, equal, contains = suite.test_with, suite.equal, suite.contains

local function open(world, run_mode, permission)
  local model = { npm = "@ai-sdk/openai-compatible", options = { baseURL = world.url, apiKey = "none" } }
  model.models = { scripted = { tool_call = true } }
  local config = {
    autoupdate = false,
    share = "disabled",
    model = "mock/scripted",
    enabled_providers = { "mock" },
    provider = { mock = model },
    agent = { title = { disable = true } },
    permission = permission,
  }
  local env = { OPENCODE_CONFIG_CONTENT = vim.json.encode(config), OPENCODE_PURE = "1", npm_config_offline = "true" }
  for _, part in ipairs({ "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD" }) do
    env["OPENCODE_DISABLE_" .. part] = "1"
  end
  world:open({ edit = "a.txt", env = env, options = { provider = "opencode", run_mode = run_mode } })
end

test_with("opencode", "it edits and runs behind cards, undo takes both back, and it resumes", function(world)
  world:patiently(function()
    world:write({ ["a.txt"] = "old\n" })
    open(world, "approve", { edit = "ask", bash = "ask" })
    world:calls({ "read", { filePath = world:path("a.txt") } })
    world:calls({ "edit", { filePath = world:path("a.txt"), oldString = "old", newString = "new" } })
    equal(world:propose({ "bash", { command = "echo hi > made", description = "Make it" } }).tool, "edit_file")
    world:answer("y")
    world:see("Run command")
    world:answer("y")
    equal({ world:finish(), world:lines("a.txt"), world:read("made") }, { "done", { "new" }, "hi\n" })
    world:restore("<C-M-z>")
    equal({ world:lines("a.txt"), world:read("a.txt"), world:read("made") }, { { "old" }, "old\n" })

    world:quit()
    open(world, "plan")
    world:calls({ "bash", { command = "echo hi > made", description = "Make it" } })
    equal({ world:turn("again"), world:read("made") }, { "done" })
    contains(world:results()[1], "bash")
    equal(world:messages()[3].tool_calls[1]["function"].name, "read")
    world:see("default · plan")
  end)
end)
