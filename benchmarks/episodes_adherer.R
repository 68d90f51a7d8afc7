# Prints the CPU seconds that AdhereR takes to build episodes from a CSV file of claims, reading aside.
suppressMessages(library(AdhereR))
data.table::setDTthreads(1)
claims <- read.csv(commandArgs(TRUE)[1])
seconds <- system.time(compute.treatment.episodes(
  claims, ID.colname = "history", event.date.colname = "fill_date", event.duration.colname = "days_supply",
  event.daily.dose.colname = "daily_dose", medication.class.colname = "drug", date.format = "%Y-%m-%d",
  carryover.within.obs.window = TRUE, carry.only.for.same.medication = TRUE,
  medication.change.means.new.treatment.episode = FALSE, maximum.permissible.gap = 30,
  followup.window.duration = 3650
))
cat(seconds[["user.self"]] + seconds[["sys.self"]])
