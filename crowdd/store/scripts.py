"""The Lua scripts through which every change to a project is made.

Lua does not roll back, so each checks all that it can before its first write. KEYS begin with
Keys.fixed. A daemon's scripts take the head it expects as ARGV[1]: a token that is new after
each commit, snapshot, create and restore, so that a stale daemon can write nothing.
"""

from collections.abc import Sequence

from crowdd.store.migrations import FORMAT


def packed(values: Sequence[bytes]) -> tuple[str, bytes]:
    """Any number of values as two arguments of a script: their sizes, and their bytes."""
    return " ".join(map(str, map(len, values))), b"".join(values)


_PRELUDE = """
local meta, input, output, journal, rejects = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]

local function field(reply, name)
  if type(reply) ~= 'table' then return nil end
  for i = 1, #reply, 2 do
    if reply[i] == name then return reply[i + 1] end
  end
end

local function not_a_stream()
  for _, key in ipairs({input, output, journal, rejects}) do
    local kind = redis.call('TYPE', key).ok
    if kind ~= 'stream' and kind ~= 'none' then
      return redis.error_reply('WRONGTYPE ' .. key .. ' must be a stream, but is a ' .. kind)
    end
  end
end

-- The last entry read stays in the input as a marker; all others there are unread.
local function has_marker(cursor)
  return cursor ~= '0-0' and #redis.call('XRANGE', input, cursor, cursor) == 1
end

local function unread(cursor)
  return redis.call('XLEN', input) - (has_marker(cursor) and 1 or 0)
end

-- The project exists, so this SET changes nothing; but a Redis at maxmemory refuses it.
local function is_full()
  local reply = redis.pcall('SET', meta, '', 'NX')
  return (type(reply) == 'table' and reply.err and reply.err:find('OOM')) and 1 or 0
end

-- At maxmemory Redis refuses a script only at its first write, and never refuses a removal.
-- Work on stored input must pass, since it is what frees the memory.
local function write_even_if_full()
  redis.call('HDEL', meta, '')
end

-- Redis 7 counts the entries ever added. Before that, this is nil.
local function ever_added()
  return field(redis.pcall('XINFO', 'STREAM', input), 'entries-added')
end
"""

# Each write in this format says so, which makes an older daemon leave the project alone.
_FORMAT = f"local format = {FORMAT}\n"

_CHECK = """
if redis.call('HGET', meta, 'head') ~= ARGV[1] then return false end
"""

_WATCH_INPUT = """
-- Notice input that someone else removed: counted where Redis can tell, or else as a gap.
local function watch_input(old_cursor, had_marker, cursor)
  local state = redis.call('HMGET', meta, 'added', 'consumed', 'lost', 'gap')
  local added, lost, gap = ever_added(), tonumber(state[3]), state[4]
  if added and added >= tonumber(state[1]) and (had_marker or added > tonumber(state[2])
      or old_cursor == '0-0' or cursor == old_cursor) then
    lost = math.max(0, added - tonumber(state[2]) - unread(cursor))
  else
    if not had_marker and old_cursor ~= '0-0' then gap = old_cursor end
    if added then redis.call('HSET', meta, 'consumed', added - unread(cursor) - lost) end
  end
  if lost ~= tonumber(state[3]) or gap ~= state[4] or (added or 0) ~= tonumber(state[1]) then
    redis.call('HSET', meta, 'added', added or 0, 'lost', lost, 'gap', gap)
  end
  return {lost, gap}
end
"""

# KEYS then: the content.
# ARGV: head, new head, commit, cursor, entries read, step, checksum, summary, halted, the outputs'
# field, rejects to keep; then the outputs, packed; then five values for each reject, packed;
# then a block of content, or nothing.
# Returns whether Redis is full and, if input was read, the losses.
COMMIT = (
    _PRELUDE
    + _FORMAT
    + _WATCH_INPUT
    + """
if redis.call('HGET', meta, 'head') == ARGV[2] then return {is_full()} end  -- the reply was lost
"""
    + _CHECK
    + """
local wrong = not_a_stream()
if wrong then return wrong end
local content, block = KEYS[6], ARGV[16]
local old_cursor = redis.call('HGET', meta, 'cursor')
local had_marker = has_marker(old_cursor)

local function each_value(sizes, joined)
  local next_size, last = string.gmatch(sizes, '%d+'), 0
  return function()
    local size = next_size()
    if not size then return nil end
    local first = last + 1
    last = last + size
    return string.sub(joined, first, last)
  end
end

local full = is_full()
write_even_if_full()
if block ~= '' then
  -- It is the first write, so that nothing is written if the key is of another type.
  redis.call('XADD', content, ARGV[3] .. '-0', 'block', block)
end
redis.call('XADD', journal, ARGV[3] .. '-0', 'step', ARGV[6], 'crc32', ARGV[7])
for payload in each_value(ARGV[12], ARGV[13]) do
  redis.call('XADD', output, '*', ARGV[10], payload)
end
local value = each_value(ARGV[14], ARGV[15])
for id in value do
  redis.call('XADD', rejects, 'MAXLEN', ARGV[11], '*', 'id', id, 'entry', value(),
    'reason', value(), 'field', value(), 'payload', value())
end
redis.call('HSET', meta, 'head', ARGV[2], 'commit', ARGV[3], 'cursor', ARGV[4],
  'summary', ARGV[8], 'halted', ARGV[9], 'format', format)
if ARGV[5] == '0' then return {full} end
redis.call('HINCRBY', meta, 'consumed', ARGV[5])
redis.call('XTRIM', input, 'MINID', ARGV[4])
return {full, unpack(watch_input(old_cursor, had_marker, ARGV[4]))}
"""
)

# Drops the outputs that every group has acknowledged. Returns how many are left, whether Redis is
# full, and the losses.
TIDY = (
    _PRELUDE
    + _WATCH_INPUT
    + _CHECK
    + """
local function before(a, b)
  local a_time, a_serial = a:match('(%d+)-(%d+)')
  local b_time, b_serial = b:match('(%d+)-(%d+)')
  if a_time ~= b_time then return tonumber(a_time) < tonumber(b_time) end
  return tonumber(a_serial) < tonumber(b_serial)
end

local wrong = not_a_stream()
if wrong then return wrong end
local full, keep = is_full(), nil
write_even_if_full()
if redis.call('XLEN', output) > 0 then
  for _, group in ipairs(redis.call('XINFO', 'GROUPS', output)) do
    local time, serial = field(group, 'last-delivered-id'):match('(%d+)-(%d+)')
    local needed = time .. '-' .. (tonumber(serial) + 1)
    if field(group, 'pending') > 0 then
      local oldest = redis.call('XPENDING', output, field(group, 'name'))[2]
      if before(oldest, needed) then needed = oldest end
    end
    if not keep or before(needed, keep) then keep = needed end
  end
end
if keep then redis.call('XTRIM', output, 'MINID', keep) end
local cursor = redis.call('HGET', meta, 'cursor')
local losses = watch_input(cursor, has_marker(cursor), cursor)
return {redis.call('XLEN', output), full, losses[1], losses[2]}
"""
)

# KEYS: a snapshot. ARGV: its next chunk, the seconds to keep it, and 1 to write even at maxmemory.
ADD_CHUNK = """
if ARGV[3] == '1' then redis.call('PERSIST', KEYS[1]) end  -- see write_even_if_full
redis.call('RPUSH', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
"""

# KEYS then: the new snapshot, and those to drop. ARGV: head, new head, the new snapshot's name,
# the name of the one to keep behind it, the first commit after that one, the number of chunks.
SWITCH_SNAPSHOT = (
    _PRELUDE
    + _FORMAT
    + _CHECK
    + """
if redis.call('LLEN', KEYS[6]) ~= tonumber(ARGV[6]) then return 0 end
write_even_if_full()
redis.call('HSET', meta, 'head', ARGV[2], 'snapshot', ARGV[3], 'previous', ARGV[4],
  'format', format)
redis.call('PERSIST', KEYS[6])
for i = 7, #KEYS do redis.call('UNLINK', KEYS[i]) end
redis.call('XTRIM', journal, 'MINID', ARGV[5] .. '-0')
return 1
"""
)

# KEYS: the outputs. ARGV: a consumer group, which a full Redis needs in order to shed them.
CREATE_GROUP = """
redis.call('XTRIM', KEYS[1], 'MINID', '0')  -- see write_even_if_full
redis.call('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0', 'MKSTREAM')
"""

# ARGV: head, cause.
MARK_HALTED = (
    _PRELUDE
    + _CHECK
    + """
write_even_if_full()
redis.call('HSET', meta, 'halted', ARGV[2])
return 1
"""
)

# ARGV: head, the number of erasures that are complete.
MARK_ERASED = (
    _PRELUDE + _CHECK + "write_even_if_full() return redis.call('HSET', meta, 'erased', ARGV[2])"
)

# ARGV: head, a reject's place, and unless it is only dropped the five values that replace it.
REPLACE_REJECT = (
    _PRELUDE
    + _CHECK
    + """
write_even_if_full()
if redis.call('XDEL', rejects, ARGV[2]) == 1 and ARGV[3] then
  redis.call('XADD', rejects, '*', 'id', ARGV[3], 'entry', ARGV[4], 'reason', ARGV[5],
    'field', ARGV[6], 'payload', ARGV[7])
end
return 1
"""
)

# KEYS then: a snapshot. Only one that nothing points to has a time to live. ARGV: head.
DROP_UNUSED_SNAPSHOT = (
    _PRELUDE
    + _CHECK
    + "return redis.call('TTL', KEYS[6]) >= 0 and redis.call('UNLINK', KEYS[6]) or 0"
)

# For an erasure, which must not wait for memory. ARGV: events as JSON.
ADD_INPUT = _PRELUDE + "write_even_if_full() return redis.call('XADD', input, '*', 'json', ARGV[1])"

# KEYS then: two snapshots, the content and its staged form, and for a restore the three staged
# streams. ARGV: "replace" or "", the id after which input that waits here follows the staged
# input, then fields and values.
CREATE = (
    _PRELUDE
    + """
local replacing = redis.call('EXISTS', meta) == 1
if replacing and ARGV[1] ~= 'replace' then return 'exists' end
local wrong = not_a_stream()
if wrong then return wrong end
if KEYS[10] then
  if not replacing and redis.call('XLEN', output) > 0 then return 'in use' end
  for _, entry in ipairs(redis.call('XRANGE', input, '(' .. ARGV[2], '+')) do
    redis.call('XADD', KEYS[10], '*', unpack(entry[2]))
  end
  redis.call('EXPIRE', KEYS[10], 60)
  redis.call('DEL', input, meta)
  -- The platform keeps its place in the outputs that it is reading.
  if replacing then redis.call('DEL', KEYS[11]) end
end
redis.call('HSET', meta, unpack(ARGV, 3))
redis.call('DEL', journal, rejects)
redis.call('PERSIST', KEYS[6])
redis.call('PERSIST', KEYS[7])
redis.call('UNLINK', KEYS[8])
for i, key in ipairs({KEYS[8], input, output, rejects}) do
  if KEYS[8 + i] and redis.call('PERSIST', KEYS[8 + i]) == 1 then
    redis.call('RENAME', KEYS[8 + i], key)
  end
end
local added = ever_added() or 0
redis.call('HSET', meta, 'added', added, 'consumed', math.max(0, added - unread('0-0')))
return 'created'
"""
)

# The change goes through the input, so that it takes effect in order with the events.
# ARGV: the settings that were changed, the new ones. Returns the id of the entry.
CONFIGURE = (
    _PRELUDE
    + """
if redis.call('HGET', meta, 'settings') ~= ARGV[1] then return false end
write_even_if_full()
local entry = redis.call('XADD', input, '*', 'settings', ARGV[2])
redis.call('HSET', meta, 'settings', ARGV[2])
return entry
"""
)

# KEYS: the meta and the input. ARGV: an entry's JSON.
ADD_TO_PROJECT = """
if redis.call('EXISTS', KEYS[1]) == 0 then return false end
return redis.call('XADD', KEYS[2], '*', 'json', ARGV[1])
"""

# KEYS then: its content, its claims and its snapshots. ARGV: the name of the newest.
DELETE = (
    _PRELUDE
    + """
if (redis.call('HGET', meta, 'snapshot') or '') ~= ARGV[1] then return false end
return redis.call('UNLINK', unpack(KEYS))
"""
)

STATUS = (
    _PRELUDE
    + """
if redis.call('EXISTS', meta) == 0 then return false end
local cursor = redis.call('HGET', meta, 'cursor') or '0-0'
local wrong = not_a_stream()
if wrong then return wrong end
return {redis.call('HGETALL', meta), unread(cursor), redis.call('XLEN', output), is_full()}
"""
)

# Returns all that a backup needs beside the ledger, as of one instant.
STREAMS = (
    _PRELUDE
    + """
if redis.call('EXISTS', meta) == 0 then return false end
local cursor = redis.call('HGET', meta, 'cursor') or '0-0'
local groups = {}
if redis.call('EXISTS', output) == 1 then
  for i, group in ipairs(redis.call('XINFO', 'GROUPS', output)) do
    local name = field(group, 'name')
    groups[i] = {name, field(group, 'last-delivered-id'), redis.call('XPENDING', output, name)[2]}
  end
end
return {redis.call('HGETALL', meta), redis.call('XRANGE', input, '(' .. cursor, '+'),
  redis.call('XRANGE', output, '-', '+'), redis.call('XRANGE', rejects, '-', '+'), groups}
"""
)

# KEYS: the daemons. ARGV: seconds after which one is dead, then the ids that are alive.
HEARTBEAT = """
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
-- A removal comes first, since a Redis that is out of memory then lets the rest through.
if #ARGV > 1 then redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - 3600) end
for i = 2, #ARGV do redis.call('ZADD', KEYS[1], now, ARGV[i]) end
return redis.call('ZRANGEBYSCORE', KEYS[1], now - ARGV[1], '+inf')
"""
