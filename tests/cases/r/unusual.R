# Writes unusual.rds: an unnamed list of one frame, with POSIXlt fields as arithmetic leaves them.
at <- function(zone) strptime(paste0("2020-", c(1, 3, 7, 12), "-15 10:30"), "%Y-%m-%d %H:%M", zone)
d <- data.frame(y = c(0, 0, 1, 1))
for (name in c("double", "over", "recycled", "far")) d[[name]] <- at("UTC")
d$summer <- at("America/New_York")
d$double$mday <- d$double$mday + 1
d$over$mday <- d$over$mday + c(30L, -40L, 400L, 0L)
d$over$mon <- d$over$mon + c(14L, -5L, 0L, 1L)
d$over$hour <- d$over$hour + 30L
d$recycled$min <- 0L
d$far$year <- c(-2000L, -1900L, 9000L, 120L)
d$summer$mon <- d$summer$mon + 6L
for (name in names(d)[-1]) d[[paste0(name, "_in_r")]] <- as.numeric(as.POSIXct(d[[name]]))
saveRDS(list(d), "unusual.rds")
