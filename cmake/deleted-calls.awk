# Reads PTX from `nvcc -lineinfo -Xcicc=-O0`, and reports each call of address 0 that a kernel can reach. That is what
# nvcc makes of a call of a host function. Exits with 1 if there is one.
#
# It builds a graph whose nodes are functions, their labelled blocks, and tables of functions such as vtables.
# A place is a file's number and a line.

function add_edge(from, to, where) {
  target[from, ++edge_count[from]] = to
  edge_place[from, edge_count[from]] = where
}

function add_root(node) {
  if (!(node in parent)) {
    parent[node] = ""
    queue[++queue_size] = node
  }
}

function text_of(where, parts) {
  split(where, parts, SUBSEP)
  return file_name[parts[1]] ":" parts[2]
}

# The error is at the innermost place outside the standard library, and notes give the others.
function report(node, where, message, inner, text, error_text) {
  for (; node != ""; node = parent[node]) {
    if (where != "") {
      text = text_of(where)
      if (error_text != "") {
        message = message "\n" text ": note: called from here"
      } else if (text ~ /\/include\/c\+\+\/|\/ferry\/detail\/device_std\//) {
        inner = inner "\n" text ": note: through the standard library, here"
      } else {
        error_text = text
      }
    }
    where = parent_place[node]
  }
  if (error_text == "") error_text = text
  if (error_text in reported) return
  reported[error_text] = failed = 1
  print error_text ": error: device code reaches a host function here, so nvcc would delete the code round it" inner message
}

$1 == ".file" {
  match($0, /"[^"]*"/)
  file_name[$2] = substr($0, RSTART + 1, RLENGTH - 2)
  next
}

# A table may be reached by a mirrored object. Kernels do not destroy those, so its destructors are left out.
!in_body && /\.u64 .* = / {
  slot_count = split(substr($0, index($0, " = ")), slots, /[^A-Za-z0-9_$]+/)
  for (i = 1; i <= slot_count; ++i) if (slots[i] ~ /^[A-Za-z_]/ && slots[i] !~ /D[012]Ev$/) add_root(slots[i])
  next
}

!in_body && /^(\.[a-z]+ +)*\.(entry|func)/ {
  name = $NF
  sub(/\(.*/, "", name)
  # Another file may call a visible function. ferry's keep_vtable kernels are never launched.
  is_root = /\.entry|^\.visible/ && name !~ /5ferry6detail.*keep_vtable/
  next
}

/^\{/ && name != "" {
  in_body = falls_through = 1
  block = name
  place = ""
  split("", constant)
  if (is_root) add_root(name)
  next
}

/^\}/ { in_body = 0; name = "" }
!in_body { next }

$1 == ".loc" {
  if ($3 != 0) place = $2 SUBSEP $3
  next
}

/^\$L__BB[0-9_]+:/ {
  label = substr($1, 1, length($1) - 1)
  if (falls_through) add_edge(block, label)
  block = label
  falls_through = 1
  next
}

!falls_through { next }

{ gsub(/[,;]/, " ") }

$1 ~ /^mov\.(pred|[ub]64)$/ && $3 ~ /^-?[01]$/ {
  constant[$2] = $3
  next
}

# A branch on a constant, such as `if (__builtin_is_constant_evaluated())`, goes only one way.
$1 ~ /^@%/ && $2 ~ /^bra/ {
  predicate = substr($1, 2)
  if (!(predicate in constant) || constant[predicate] != 0) add_edge(block, $3)
  if (predicate in constant && constant[predicate] != 0) falls_through = 0
  next
}

$1 ~ /^bra/ { add_edge(block, $2) }
$1 ~ /^(bra|ret$|exit$)/ { falls_through = 0; next }

# The callee is on the line of its `call`, or on the next.
$1 ~ /^call/ || awaits_callee {
  callee = $1 !~ /^call/ ? $1 : $2 ~ /^\(/ ? $3 : $2
  awaits_callee = callee == ""
  if (callee in constant) null_call[block, ++null_call_count[block]] = place
  else if (callee ~ /^[A-Za-z_]/) add_edge(block, callee, place)
  next
}

# A function's address is taken, or a variable that held a constant gets another value.
$1 ~ /^mov/ {
  delete constant[$2]
  if ($3 ~ /^[A-Za-z_]/) add_edge(block, $3, place)
}

END {
  for (head = 1; head <= queue_size; ++head) {
    node = queue[head]
    for (i = 1; i <= null_call_count[node]; ++i) report(node, null_call[node, i])
    for (i = 1; i <= edge_count[node]; ++i) {
      next_node = target[node, i]
      if (next_node in parent) continue
      parent[next_node] = node
      parent_place[next_node] = edge_place[node, i]
      queue[++queue_size] = next_node
    }
  }
  exit failed
}
