# Reports to `carnet exec` which files an R opens. R runs it before any profile, even with --vanilla, as the file that
# R_TESTS names. Only base is loaded by then.
local(envir = new.env(parent = baseenv()), {
  observer <- Sys.getenv("CARNET_OBSERVER")
  is_reporting <- FALSE

  # A report is a file, and a line in a FIFO calls Carnet to it. Carnet removes the file once it has looked.
  send <- function(...) {
    message <- file.path(observer, Sys.getpid())
    writeBin(c(...), message)
    while (file.exists(message)) {
      bell <- fifo(file.path(observer, "bell"), "w", blocking = FALSE) # An error, if Carnet has gone.
      writeLines(basename(message), bell)
      close(bell)
      for (wait in 1:2000) if (file.exists(message)) Sys.sleep(0.0005) else break
    }
  }

  # No failure of the record may stop the program.
  quietly <- function(reports) {
    if (!is_reporting) {
      is_reporting <<- TRUE
      on.exit(is_reporting <<- FALSE)
      tryCatch(suppressWarnings(reports), error = function(error) NULL)
    }
  }

  paths_of <- function(file) {
    if (inherits(file, "connection")) file <- if (!isOpen(file)) summary(file)$description
    if (!is.character(file)) return(character())
    paths <- path.expand(sub("^file://", "", file[!is.na(file) & nzchar(file) & nchar(file, "bytes") < 1024]))
    paths[!Reduce(`|`, lapply(paste0(c(R.home(), .libPaths()), "/"), startsWith, x = paths))]
  }

  report <- function(what, file) {
    list(what, file) # The program's own arguments: their errors and their reads are its own.
    quietly(for (path in paths_of(file)) send(what, getwd(), path))
  }
  reading <- function(file) report("reading", file)
  writing <- function(file, append = FALSE) report(if (isTRUE(append)) "updating" else "writing", file)
  # A connection with no mode yet counts as written only if its file changes, and as read once a reader takes it.
  opening <- function(file, mode) {
    mode <- sub("[tb]", "", mode[1])
    report(if (identical(mode, "r")) "reading" else if (mode %in% c("", "w", "w+")) "writing" else "updating", file)
  }
  moving <- function(from, to) {
    list(from, to)
    quietly(for (i in seq_along(from)) send("moving", getwd(), path.expand(c(from[i], to[i]))))
  }

  each <- function(names, call) structure(rep(list(substitute(call)), length(names)), names = names)
  # By package and function, the report that goes before its body. Whatever is built on these is seen through them.
  reports <- list(
    base = c(
      each(c("file", "gzfile", "bzfile", "xzfile"), opening(description, open)),
      each("open.connection", opening(con, open)),
      each(c("readLines", "readBin", "readChar"), reading(con)),
      each(c("load", "readRDS", "scan", "parse", "read.dcf"), reading(file)),
      each("unz", reading(description)),
      each("file.copy", reading(from)),
      each("file.rename", moving(from, to)),
      each("dir.create", report("making_folder", path))
    ),
    utils = each("unzip", reading(zipfile)),
    grDevices = c(
      each("pdf", writing(if (missing(file)) "Rplots.pdf" else file)), # Its default cannot be evaluated this early.
      each("postscript", writing(if (missing(file)) "Rplots.ps" else file)),
      each(c("png", "jpeg", "tiff", "bmp", "svg", "cairo_pdf", "cairo_ps"), writing(filename))
    ),
    data.table = c(each("fread", reading(if (is.null(file)) input else file)), each("fwrite", writing(file, append))),
    vroom = c(each(c("vroom", "vroom_lines", "vroom_fwf"), reading(file)), each("vroom_write", writing(file, append))),
    readr = each("datasource", reading(file)),
    readxl = each("read_excel_", reading(path))
  )

  observe <- function(package, ...) {
    space <- asNamespace(package)
    for (name in intersect(names(reports[[package]]), names(space))) {
      call <- reports[[package]][[name]]
      call[[1]] <- get(as.character(call[[1]]))
      observed <- space[[name]]
      body(observed) <- call("{", call, body(observed))
      is_locked <- bindingIsLocked(name, space)
      unlockBinding(name, space)
      assign(name, observed, space)
      if (is_locked) lockBinding(name, space)
    }
  }

  if (dir.exists(observer)) {
    observe("base")
    for (package in names(reports)[-1]) setHook(packageEvent(package, "onLoad"), observe)

    # R reads these itself.
    words <- commandArgs()
    words <- words[cumsum(words == "--args") == 0]
    scripts <- c(sub("^--file=", "", words[startsWith(words, "--file=")]), words[which(words == "-f") + 1])
    reading(gsub("~+~", " ", scripts, fixed = TRUE))
    if (!any(c("--vanilla", "--no-init-file") %in% words)) reading(".Rprofile")
    if (!any(c("--vanilla", "--no-environ") %in% words)) reading(".Renviron")

    # At the end, since a profile such as renv's may choose other libraries.
    program <- file.path(R.home(), "bin", "exec", "R")
    reg.finalizer(environment(), function(...) quietly(send("R", program, .libPaths())), onexit = TRUE)
  }
})
