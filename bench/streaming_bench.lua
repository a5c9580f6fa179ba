local text, timing = require("text"), require("timing")

-- A reply that comes at once is drawn in few frames. A paced one shows what each frame costs as the reply grows.
local function streaming(make)
  return function(world, size)
    timing.open(world)
    local reply = make(size)
    local at_once, first_stall = timing.turn(world, "go", { text = text.tokens(reply, 32) })
    assert(#world:transcript() > #reply / 2, "the reply is not in the transcript")
    world:command("HypexNew")
    world:see_no("Ended0.")
    local before = timing.cpu_ms(world)
    local _, stall = timing.turn(world, "go", { text = text.tokens(reply, 32), delay_ms = 4, burst = 100 })
    return {
      { "at once, until drawn", at_once },
      { "paced, CPU of Neovim and host", timing.cpu_ms(world) - before },
      { "longest stall", math.max(first_stall, stall) },
    }
  end
end

local function prose(lines)
  return text.joined(lines / 2, "\n\n", function()
    return ("%s **%s** and `%s` %s."):format(text.words(12), text.word(), text.word(), text.words(8))
  end)
end

local function fence(lines)
  return "```lua\n" .. text.code(lines) .. "```"
end

local function line(kilobytes)
  return text.words(kilobytes * 200):sub(1, kilobytes * 1000)
end

return {
  { name = "Streaming prose", unit = "lines", sizes = { 200, 2000 }, measure = streaming(prose) },
  { name = "Streaming one fence", unit = "lines", sizes = { 1000, 10000 }, measure = streaming(fence) },
  { name = "Streaming one line", unit = "kB", sizes = { 100, 1000 }, measure = streaming(line) },
  { name = "Streaming wide characters", unit = "lines", sizes = { 200, 2000 }, measure = streaming(text.wide) },
}
