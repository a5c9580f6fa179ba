-- Generated inputs.
local M = {}

local SYLLABLES = vim.split("ba ce di fo gu ha je ki lo mu na pe qui ro su ta ve wi xo zu", " ")

function M.word()
  local syllables = {}
  for index = 1, math.random(1, 4) do
    syllables[index] = SYLLABLES[math.random(#SYLLABLES)]
  end
  return table.concat(syllables)
end

function M.joined(count, separator, make)
  local parts = {}
  for index = 1, count do
    parts[index] = make(index)
  end
  return table.concat(parts, separator)
end

function M.words(count)
  return M.joined(count, " ", M.word)
end

function M.code(lines)
  return M.joined(lines, "", function(number)
    return ('local %s_%d = %s("%s", %d) -- %s\n'):format(M.word(), number, M.word(), M.word(), number, M.word())
  end)
end

-- Prose and code, in blocks of 20 lines.
function M.markdown(lines)
  return M.joined(math.ceil(lines / 20), "", function()
    local prose = M.joined(4, "", function()
      return ("%s **%s** and `%s` %s.\n\n"):format(M.words(4), M.word(), M.word(), M.words(3))
    end)
    return prose .. "```lua\n" .. M.code(9) .. "```\n\n"
  end)
end

return M
