# Writes the invented R files in this folder: Rscript make.R
suppressMessages({
  library(Biobase)
  library(DESeq2)
  library(Matrix)
  library(MultiAssayExperiment)
  library(SingleCellExperiment)
})

counts <- matrix(c(10:20, NA), 3, dimnames = list(c("g1", "g2", "g3"), c("a", "b", "c", "d")))
whole <- replace(counts, is.na(counts), 0L)
about <- data.frame(
  arm = factor(c("late", "early", NA, "late"), c("late", "early", "unused")),
  stage = ordered(c(3, 1, 2, 1)),
  age = c(61L, NA, 47L, 55L),
  dose = c(0.5, NaN, NA, 2),
  smoker = c(TRUE, NA, FALSE, TRUE),
  seen = as.Date(c("2020-02-29", NA, "1969-12-31", "2021-01-01")),
  drawn = as.POSIXct(c("2020-06-01 00:30:00", NA, NA, NA), tz = "Europe/Oslo"),
  site = c("Troms\u00f8", iconv("G\u00f6teborg", "UTF-8", "latin1"), NA, "Oslo"),
  code = as.character(c(7L, NA, 9L, 10L)),
  rank = 4:1,
  row.names = colnames(counts)
)
genes <- data.frame(gene_name = c("TP53", NA, "MYC"), row.names = rownames(counts))

samples <- DataFrame(about)
samples$plate <- Rle(factor(c("p1", "p1", "p2", "p2")))
samples$visits <- List(1:2, 3L, integer(), 4L)
samples$os <- survival::Surv(c(5, 6, 7, 8), c(1, 0, 1, 0))
samples$reads <- bit64::as.integer64(c("5000000000", NA, "1", "2"))
summarized <- SummarizedExperiment(
  list(counts = counts, halves = counts / 2),
  colData = samples, rowData = genes, metadata = list(design = ~arm, fit = compiler::cmpfun(function(x) x + 1))
)
saveRDS(summarized, "summarized.rds")

ranges <- GRanges(c("chr1", "chr1", "chrX"), IRanges(c(5, 50, 500), width = 10), gene_name = genes$gene_name)
names(ranges) <- rownames(counts)
ranged <- SummarizedExperiment(list(counts = whole), colData = about, rowRanges = ranges)
ranged$batch <- factor(c(1, 2, 1, 2))
saveRDS(DESeqDataSet(ranged, ~batch), "deseq.rds", compress = "xz")
sparse <- as(whole + 0, "CsparseMatrix")
saveRDS(SingleCellExperiment(list(counts = sparse), colData = about, rowData = genes), "single_cell.rds", version = 2)
invisible(setClass("Derived", contains = "SummarizedExperiment", representation(extra = "list")))
saveRDS(new("Derived", SummarizedExperiment(as.data.frame(whole), colData = about, rowData = genes)), "derived.rds")
saveRDS(SummarizedExperiment(unname(whole), colData = DataFrame(patient_id = 4:1)), "nameless.rds")
saveRDS(SummarizedExperiment(list(Meth = whole, Unmeth = whole)), "channels.rds")
saveRDS(SummarizedExperiment(whole, metadata = list(as.raw(1))), "raw_bytes.rds")

eset <- ExpressionSet(
  assayDataNew(exprs = whole + 0, calls = whole * 2),
  AnnotatedDataFrame(about), AnnotatedDataFrame(genes)
)
save(eset, file = "eset.rda", compress = "bzip2")
save(eset, summarized, file = "two.rda")
save(counts, about, file = "tables.rda")
saveRDS(list(counts = sparse, triplets = as(sparse, "TsparseMatrix")), "sparse.rds")

taxa <- cbind(Kingdom = "Bacteria", Phylum = c("Firmicutes", "Firmicutes", NA), Genus = c("Blautia", "Dorea", NA))
rownames(taxa) <- rownames(counts)
community <- phyloseq::phyloseq(
  phyloseq::otu_table(t(whole), taxa_are_rows = FALSE), phyloseq::tax_table(taxa), phyloseq::sample_data(about)
)
saveRDS(community, "phyloseq.rds")

patients <- data.frame(response = c("yes", "no", "yes", "no", "no"), row.names = paste0("p", 1:5))
rna <- SummarizedExperiment(list(counts = whole, halves = whole / 2), colData = DataFrame(batch = c(1, 1, 2, 2)))
protein <- ExpressionSet(
  matrix(c(1.5, 2.5, 3.5, 4.5), 2, dimnames = list(c("P1", "P2"), c("x", "y"))),
  AnnotatedDataFrame(data.frame(batch = c(7, 8), row.names = c("x", "y")))
)
scores <- matrix(c(0.25, 0.75), 1, dimnames = list("s", c("m", "n")))
calls <- matrix(c("gain", "loss"), 1, dimnames = list("arm", c("u", "v")))
map <- data.frame(
  assay = rep(c("rna", "protein", "scores", "calls"), c(4, 2, 2, 2)),
  primary = c("p1", "p2", "p3", "p4", "p1", "p5", "p2", "p1", "p1", "p2"),
  colname = c("d", "c", "b", "a", "y", "x", "m", "n", "u", "v")
)
experiments <- list(rna = rna, protein = protein, scores = scores, calls = calls)
saveRDS(MultiAssayExperiment(experiments, patients, map), "multi.rds")
map$primary[2] <- "p1"
saveRDS(MultiAssayExperiment(experiments, patients, map), "replicates.rds")
