local scenes, text, timing = require("scenes"), require("text"), require("timing")

-- Times `hypex run` from its start to its exit. The model gives the queued replies, then `answer`.
local function run(world, answer, piped)
  local settings = { max_iterations = 200, providers = world:local_presets() }
  world:write({ [world.home .. "/.config/hypex/settings.json"] = vim.json.encode(settings) })
  world.models = { { id = "scripted", context_length = 10000000 } }
  world:reply({ text = text.tokens(answer, 32) })
  local arguments = ("run --mode auto --protocol openai-chat --base-url %s --model scripted explain"):format(world.url)
  local environment = { PATH = vim.env.PATH, HOME = world.home, LANG = "C.UTF-8" }
  local options = { cwd = world.workspace, env = environment, clear_env = true, stdin = piped, timeout = 60000 }
  local started, milliseconds, result = vim.uv.hrtime(), nil, nil
  vim.system({ world.HOST, unpack(vim.split(arguments, " ")) }, options, function(ended)
    milliseconds, result = timing.since(started), ended
  end)
  world:wait("hypex run to exit", function()
    return result
  end)
  assert(result.code == 0 and result.stdout:find(vim.trim(answer), 1, true), result.stderr)
  return milliseconds
end

local function one_answer(world, lines)
  local exited = timing.median(5, function()
    return run(world, text.markdown(lines))
  end)
  return { { "start to exit", exited } }
end

local function steps(world, count)
  local check = scenes.read_in_steps(world, count)
  local exited = run(world, text.words(20))
  check()
  return { { "start to exit", exited }, { "each step", exited / count } }
end

local function piped_context(world, lines)
  local exited = timing.median(5, function()
    local piped = text.code(lines)
    local milliseconds = run(world, text.words(20), piped)
    local messages = world:messages()
    assert(messages[#messages].content:find(vim.trim(piped), 1, true), "the model did not get all that was piped")
    return milliseconds
  end)
  return { { "start to exit", exited } }
end

return {
  { name = "Headless answer", unit = "lines", sizes = { 100, 1000 }, measure = one_answer },
  { name = "Headless tool steps", unit = "steps", sizes = { 10, 100 }, measure = steps },
  { name = "Headless piped context", unit = "lines", sizes = { 200, 2000 }, measure = piped_context },
}
