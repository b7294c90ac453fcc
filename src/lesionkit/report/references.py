"""Full references, by the way that a sentence cites them."""
# ruff: noqa: E501

REFERENCES = {
    "Amunts et al., 2020": "Amunts K, Mohlberg H, Bludau S, Zilles K (2020). Julich-Brain: a 3D probabilistic atlas of the human brain's cytoarchitecture. Science 369, 988–992.",
    "Avants et al., 2008": "Avants BB, Epstein CL, Grossman M, Gee JC (2008). Symmetric diffeomorphic image registration with cross-correlation: evaluating automated labeling of elderly and neurodegenerative brain. Medical Image Analysis 12, 26–41.",
    "Bates et al., 2003": "Bates E, Wilson SM, Saygin AP, et al. (2003). Voxel-based lesion-symptom mapping. Nature Neuroscience 6, 448–450.",
    "Benjamini & Hochberg, 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, 289–300.",
    "Benjamini & Yekutieli, 2001": "Benjamini Y, Yekutieli D (2001). The control of the false discovery rate in multiple testing under dependency. Annals of Statistics 29, 1165–1188.",
    "Brett et al., 2001": "Brett M, Leff AP, Rorden C, Ashburner J (2001). Spatial normalization of brain images with focal lesions using cost function masking. NeuroImage 14, 486–500.",
    "Brunner & Munzel, 2000": "Brunner E, Munzel U (2000). The nonparametric Behrens-Fisher problem: asymptotic theory and a small-sample approximation. Biometrical Journal 42, 17–25.",
    "DeMarco & Turkeltaub, 2018": "DeMarco AT, Turkeltaub PE (2018). A multivariate lesion symptom mapping toolbox and examination of lesion-volume biases and correction methods in lesion-symptom mapping. Human Brain Mapping 39. doi:10.1002/hbm.24289.",
    "Desikan et al., 2006": "Desikan RS, Ségonne F, Fischl B, et al. (2006). An automated labeling system for subdividing the human cerebral cortex on MRI scans into gyral based regions of interest. NeuroImage 31, 968–980.",
    "Destrieux et al., 2010": "Destrieux C, Fischl B, Dale A, Halgren E (2010). Automatic parcellation of human cortical gyri and sulci using standard anatomical nomenclature. NeuroImage 53, 1–15.",
    "Frazier et al., 2005": "Frazier JA, Chiu S, Breeze JL, et al. (2005). Structural brain magnetic resonance imaging of limbic and thalamic volumes in pediatric bipolar disorder. American Journal of Psychiatry 162, 1256–1265.",
    "Freedman & Lane, 1983": "Freedman D, Lane D (1983). A nonstochastic interpretation of reported significance levels. Journal of Business & Economic Statistics 1, 292–298.",
    "Holmes et al., 1996": "Holmes AP, Blair RC, Watson JDG, Ford I (1996). Nonparametric analysis of statistic images from functional mapping experiments. Journal of Cerebral Blood Flow & Metabolism 16, 7–22.",
    "Kiebel et al., 1999": "Kiebel SJ, Poline JB, Friston KJ, Holmes AP, Worsley KJ (1999). Robust smoothness estimation in statistical parametric maps using standardized residuals from the general linear model. NeuroImage 10, 756–766.",
    "Kimberg et al., 2007": "Kimberg DY, Coslett HB, Schwartz MF (2007). Power in voxel-based lesion-symptom mapping. Journal of Cognitive Neuroscience 19, 1067–1080.",
    "Lancaster et al., 2000": "Lancaster JL, Woldorff MG, Parsons LM, et al. (2000). Automated Talairach atlas labels for functional brain mapping. Human Brain Mapping 10, 120–131.",
    "Mah et al., 2014": "Mah YH, Husain M, Rees G, Nachev P (2014). Human brain lesion-deficit inference remapped. Brain 137, 2522–2531.",
    "Mirman et al., 2018": "Mirman D, Landrigan JF, Kokolis S, Verillo S, Ferrara C, Pustina D (2018). Corrections for multiple comparisons in voxel-based lesion-symptom mapping. Neuropsychologia 115, 112–123.",
    "Nachev et al., 2008": "Nachev P, Coulthard E, Jäger HR, Kennard C, Husain M (2008). Enantiomorphic normalization of focally lesioned brains. NeuroImage 39, 1215–1226.",
    "Nichols & Holmes, 2002": "Nichols TE, Holmes AP (2002). Nonparametric permutation tests for functional neuroimaging: a primer with examples. Human Brain Mapping 15, 1–25.",
    "Ren et al., 2022": "Ren W, Jia C, Zhou Y, et al. (2022). A precise language network revealed by the independent component-based lesion mapping in post-stroke aphasia. Frontiers in Neurology 13, 981653.",
    "Rolls et al., 2020": "Rolls ET, Huang CC, Lin CP, Feng J, Joliot M (2020). Automated anatomical labelling atlas 3. NeuroImage 206, 116189.",
    "Rorden & Karnath, 2004": "Rorden C, Karnath HO (2004). Using human brain lesions to infer function: a relic from a past era in the fMRI age? Nature Reviews Neuroscience 5, 813–819.",
    "Rorden & Karnath, 2010": "Rorden C, Karnath HO (2010). A simple measure of neglect severity. Neuropsychologia 48, 2758–2763.",
    "Rorden et al., 2007": "Rorden C, Karnath HO, Bonilha L (2007). Improving lesion-symptom mapping. Journal of Cognitive Neuroscience 19, 1081–1088.",
    "Schaefer et al., 2018": "Schaefer A, Kong R, Gordon EM, et al. (2018). Local-global parcellation of the human cerebral cortex from intrinsic functional connectivity MRI. Cerebral Cortex 28, 3095–3114.",
    "Sperber & Karnath, 2017": "Sperber C, Karnath HO (2017). Impact of correction factors in human brain lesion-behavior inference. Human Brain Mapping 38, 1692–1701.",
    "Tzourio-Mazoyer et al., 2002": "Tzourio-Mazoyer N, Landeau B, Papathanassiou D, et al. (2002). Automated anatomical labeling of activations in SPM using a macroscopic anatomical parcellation of the MNI MRI single-subject brain. NeuroImage 15, 273–289.",
    "Welch, 1947": "Welch BL (1947). The generalization of 'Student's' problem when several different population variances are involved. Biometrika 34, 28–35.",
    "Wiesen et al., 2019": "Wiesen D, Sperber C, Yourganov G, Rorden C, Karnath HO (2019). Using machine learning-based lesion behavior mapping to identify anatomical networks of cognitive dysfunction: spatial neglect and attention. NeuroImage. doi:10.1016/j.neuroimage.2019.07.013.",
    "Worsley et al., 1996": "Worsley KJ, Marrett S, Neelin P, Vandal AC, Friston KJ, Evans AC (1996). A unified statistical approach for determining significant signals in images of cerebral activation. Human Brain Mapping 4, 58–73.",
    "Yeo et al., 2011": "Yeo BTT, Krienen FM, Sepulcre J, et al. (2011). The organization of the human cerebral cortex estimated by intrinsic functional connectivity. Journal of Neurophysiology 106, 1125–1165.",
    "Zhang et al., 2014": "Zhang Y, Kimberg DY, Coslett HB, Schwartz MF, Wang Z (2014). Multivariate lesion-symptom mapping using support vector regression. Human Brain Mapping 35, 5861–5876.",
}


def cited(text: str) -> list[str]:
    return [reference for key, reference in sorted(REFERENCES.items()) if key in text]
