---@param options? table
local function sessions(options)
  require("hypex.sessions.telescope").open(options)
end

return require("telescope").register_extension({ exports = { hypex = sessions, sessions = sessions } })
