# Writes study.sas7bdat.gz, the table STUDY of test_formats.py. No Python library writes this format.
rows <- 0:23
study <- data.frame(
  id = rep(c("007", "7", "NA", "S4", "S5", "S6"), each = 4),
  arm = rep(c("Placebo", "Drug"), each = 12),
  t = rows %% 4 / 2,
  day = as.Date("2020-01-01") + rows,
  y = ifelse(rows == 5, NA, rows^2 %% 7 / 4 + rows %/% 4)
)
attr(study$y, "label") <- "Bilirubin (mg/dL)"
haven::write_sas(study, "study.sas7bdat")
system("gzip -9nf study.sas7bdat")
